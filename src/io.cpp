// The readers and writers, for both types of cost.
#include "quadrille/io/detail/bif_reader_impl.hpp"
#include "quadrille/io/detail/cnf_reader_impl.hpp"
#include "quadrille/io/detail/qdm_reader_impl.hpp"
#include "quadrille/io/detail/qdm_writer_impl.hpp"
#include "quadrille/io/detail/qubo_reader_impl.hpp"
#include "quadrille/io/detail/qubo_writer_impl.hpp"
#include "quadrille/io/detail/uai_evidence_impl.hpp"
#include "quadrille/io/detail/uai_query_impl.hpp"
#include "quadrille/io/detail/uai_reader_impl.hpp"
#include "quadrille/io/detail/uai_results_impl.hpp"
#include "quadrille/io/detail/uai_writer_impl.hpp"
#include "quadrille/io/detail/wcsp_reader_impl.hpp"
#include "quadrille/io/detail/wcsp_writer_impl.hpp"

namespace quadrille {

template BifModel<float> read_bif<float>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<float> read_cnf<float>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<float> read_qdm<float>(std::istream&, const std::string&);
template FactorGraph<float> read_qubo<float>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<float> read_uai<float>(std::istream&, const std::string&, UaiScale, const WarningCallback&);
template WcspModel<float> read_wcsp<float>(std::istream&, const std::string&);
template std::vector<Evidence> detail::read_evidence_text(std::istream&, const FactorGraph<float>&, const std::string&,
                                                          const WarningCallback&);
template void detail::write_qdm_text(std::ostream&, const FactorGraph<float>&);
template void detail::write_qubo_text(std::ostream&, const FactorGraph<float>&);
template void detail::write_sparse_uai_text(std::ostream&, const FactorGraph<float>&);
template void detail::write_uai_text(std::ostream&, const FactorGraph<float>&, UaiScale);
template void detail::write_wcsp_text(std::ostream&, const FactorGraph<float>&, double);

template BifModel<double> read_bif<double>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<double> read_cnf<double>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<double> read_qdm<double>(std::istream&, const std::string&);
template FactorGraph<double> read_qubo<double>(std::istream&, const std::string&, const WarningCallback&);
template FactorGraph<double> read_uai<double>(std::istream&, const std::string&, UaiScale, const WarningCallback&);
template WcspModel<double> read_wcsp<double>(std::istream&, const std::string&);
template std::vector<Evidence> detail::read_evidence_text(std::istream&, const FactorGraph<double>&, const std::string&,
                                                          const WarningCallback&);
template void detail::write_qdm_text(std::ostream&, const FactorGraph<double>&);
template void detail::write_qubo_text(std::ostream&, const FactorGraph<double>&);
template void detail::write_sparse_uai_text(std::ostream&, const FactorGraph<double>&);
template void detail::write_uai_text(std::ostream&, const FactorGraph<double>&, UaiScale);
template void detail::write_wcsp_text(std::ostream&, const FactorGraph<double>&, double);

}  // namespace quadrille
