# shellcheck shell=sh
# Sourced by the other scripts.

# install_missing PACKAGE...: installs the Debian packages that are not there yet.
install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; assuming that it has: $*" >&2
        return
    fi
    for package; do
        shift
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            set -- "$@" "$package"
    done
    [ $# -gt 0 ] || return 0
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# Installs what the build needs and makes `configure`, which a release tarball has already.
bootstrap() {
    install_missing gcc libc6-dev make
    if [ -e .git ] || [ ! -f configure ]; then
        install_missing autoconf automake libtool flex bison
        autoreconf --install
    fi
}
