# A header's first comment describes the file.
1s|^//|/// @file\n///|
1,/^#pragma once/s|^//|///|
# Private specialisations go.
/^template <>$/,/^\}|^inline.*[;}]$/d
# FactorGraph and the distances inherit public members from private classes, which the reference must therefore read.
s|detail::base|base|
s|detail::TruncatedDistance|base::TruncatedDistance|
/^namespace detail \{$/{N;N;/\^Power/s|detail|base|}
