# shellcheck shell=sh disable=SC2154
# The linker of a build. torchship sets `real_ld`, `compat`, `clang` and the function
# `link_openmp` above these lines.

shared=false cxx=false rpath=: output='' previous=''
for argument; do
    case $previous:$argument in
    *:-shared) shared=true ;;
    -o:*) output=$argument ;;
    -Bstatic:-lstdc++) ;;
    *:-lstdc++) cxx=true ;;
    -rpath:* | --rpath:* | *:-rpath=* | *:--rpath=*)
        entry=${argument#-*rpath=}
        case $rpath in *:"$entry":*) ;; *) rpath=$rpath$entry: ;; esac
        ;;
    esac
    previous=$argument
done
$shared || exec "$real_ld" "$@"

if $cxx && [ -f "$compat" ]; then
    # Also ahead of libtorch, which happens to export some of the same functions.
    first=true
    for argument; do
        shift
        case $first:$previous:$argument in
        *:-plugin:* | *:-soname:* | *:-o:*) ;;
        *:-lstdc++ | true:*:-l* | true:*.so) first=false && set -- "$@" "$compat" ;;
        esac
        previous=$argument
        set -- "$@" "$argument"
    done
    set -- "$@" --exclude-libs "${compat##*/}"
fi

# Repair erases the build's RPATH, but its length would still shift the rest of the file.
# Padding makes that length the same wherever the build ran.
length=$(printf %s "$rpath" | wc -c)
set -- "$@" -rpath "/$(printf "%0$((1024 - length % 1024))d" 0)"
$clang || exec "$real_ld" "$@"

"$real_ld" "$@" || exit
# Only the finished library shows which calls of OpenMP it makes.
if [ -f "$output" ] && LC_ALL=C grep -qF -e __kmpc_ -e libomp.so -- "$output"; then
    link_openmp "$@"
fi
