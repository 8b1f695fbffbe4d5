#!/usr/bin/env bash
# setup.sh demo|tests|benchmarks: install the Debian packages for that purpose, and linkorder in .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

demo=(binutils cmake g++ make)
llvm=(clang-19 libclang-rt-19-dev lld-19 lld-22 llvm-19 bolt-19 libbolt-19-dev mold ninja-build valgrind)
tests=(
  "${demo[@]}" "${llvm[@]}" autoconf automake ccache chromium distcc g++-aarch64-linux-gnu git
  libtool linux-perf patchelf pkg-config python3-dev qemu-user time
  clang-22 gdb libjemalloc-dev libtool-bin llvm-22 musl-tools sccache
)
benchmarks=(
  "${demo[@]}" "${llvm[@]}" bison bolt-15 dpkg-dev flex libclang-19-dev
  libpolly-19-dev libsqlite3-dev libtinyxml2-dev libz3-dev libzstd-dev llvm-19-dev pkg-config
  libncurses-dev tcl time librust-{bstr,clap-2,grep,ignore,num-cpus,serde-derive,serde-json,walkdir}-dev
)
case "${1-}" in
  demo) packages=("${demo[@]}") project=. ;;
  tests) packages=("${tests[@]}") project='.[test]' ;;
  benchmarks) packages=("${benchmarks[@]}") project='.[test]' ;;
  *) echo "usage: $0 demo|tests|benchmarks" >&2 && exit 2 ;;
esac
python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)

install() {
  local missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}
install "${packages[@]}"

if [[ $1 != demo ]]; then
  # Debian 12's own rustc is 1.63. The -web packages are a current release.
  cargo --version &>/dev/null || install rustc-web cargo-web
  # PGO needs the llvm-profdata of rustc's own LLVM.
  [[ -x $(rustc --print target-libdir)/../bin/llvm-profdata ]] ||
    install "llvm-$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')"
fi

[[ -x .venv/bin/pip ]] || python3 -m venv .venv
.venv/bin/pip install --quiet --editable "$project"
.venv/bin/python -m compileall -q core integrations
