# Joins the runtime's source files into one. Run it in src/, where their includes start.

# A .def file is a table, which belongs wherever it is included and nowhere else.
function add(path,    line, status, name) {
    if (path in seen && path !~ /\.def$/)
        return
    seen[path] = 1
    lines[++count] = "\n// ---- " path
    while ((status = (getline line < path)) > 0) {
        if (line ~ /^#include </) {
            sub(/>.*/, ">", line)
            if (!(line in seen))
                system_headers = system_headers line "\n"
            seen[line] = 1
        } else if (line ~ /^#include "/) {
            split(line, name, "\"")
            add(name[2])
        } else {
            lines[++count] = line
        }
    }
    if (status < 0) {
        print "cannot read " path > "/dev/stderr"
        exit 1
    }
    close(path)
}

BEGIN {
    seen["opgen/opgen.h"] = 1
    for (i = 1; i < ARGC; i++)
        if (ARGV[i] !~ /\.def$/)
            add(ARGV[i])
    print "// The runtime of opgen " version ", written by `opgen vendor`. Do not edit it."
    print "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n"
    print "#include \"opgen.h\"\n\n" system_headers
    print "#pragma GCC visibility push(hidden)"
    print "// Some of the headers' inline functions serve only the compiler."
    print "#pragma GCC diagnostic ignored \"-Wunused-function\""
    for (i = 1; i <= count; i++)
        print lines[i]
    print "\n#pragma GCC visibility pop"
}
