#!/bin/sh
# Answers the verbs that Argo's examples give to the argoproj/argosay image.
set -eu
verb=${1:-echo}
[ $# -eq 0 ] || shift

say() {
  if [ $# -lt 2 ]; then
    printf '%s\n' "${1-hello argo}"
  else
    mkdir -p "$(dirname "$2")"
    say "$1" >"$2"
  fi
}

case $verb in
  echo) say "$@" ;;
  cat | sh | sleep) exec "$verb" "$@" ;;
  assert_contains) exec grep -F -e "$2" "$1" ;;
  exit) exit "${1:-0}" ;;
  *) echo "argosay: unknown verb $verb" >&2 && exit 1 ;;
esac
