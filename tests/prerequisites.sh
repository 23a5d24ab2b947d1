# shellcheck shell=sh
# Makes it visible when tests were not built for want of a library.
. "$top_srcdir/tests/lib.sh"

[ -z "$MISSING_LIBRARIES" ] || missing "a library that unit tests need ($MISSING_LIBRARIES)"
