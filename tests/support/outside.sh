#!/usr/bin/env bash
# Sourced by the stages that use fuselet as others do. It moves to a new folder, $work, and commits
# the checkout's files, as they are now, to the repository $repository.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
repository=$work/repository

git init --quiet --initial-branch=main "$repository"
git ls-files -z --cached --others --exclude-standard |
  tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory="$repository"
git -C "$repository" add --all
git -C "$repository" -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet -m Test
cd "$work" || exit

# sample PAGE TEXT prints the page's code sample that holds the text.
sample() { python3 "$checkout/tests/support/manual.py" "$@"; }
step() { echo "-- $* (at $SECONDS s)"; }
fail() { echo "$*" >&2 && exit 1; }
