# CT_SUMMARY(LABEL, TEXT) adds a line to the table that configure ends with.
AC_DEFUN([CT_SUMMARY], [ct_summary="$ct_summary
$(printf '  %-34s %s' "$1" "$2")"])
