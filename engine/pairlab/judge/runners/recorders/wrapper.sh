#!/bin/sh
# Runs in the judge's sandbox, ahead of python, pytest, go, cargo and node on PATH, under each of their names.
# It has their tests write a report as well, and leaves what the test command sees as it was.

name=${0##*/} bin=${0%/*}
recorders=${bin%/*} program= is_past= rest=$PATH:
# The search starts after this folder, so that two wrappers never call each other.
case :$rest in *":$bin:"*) ;; *) is_past=1 ;; esac
while [ -z "$program" ] && [ -n "$rest" ]; do
  folder=${rest%%:*} rest=${rest#*:}
  if [ "$folder" = "$bin" ]; then is_past=1
  elif [ -n "$is_past" ] && [ -f "$folder/$name" ] && [ -x "$folder/$name" ]; then program=$folder/$name
  fi
done
[ -n "$program" ] || { echo "$name: command not found" >&2; exit 127; }
# A runner unsets it, so that the runs which its tests start are not taken for the task's.
[ -n "${PAIRLAB_REPORTS-}" ] || exec "$program" "$@"
reports=$PAIRLAB_REPORTS

# Keeps go's results, and prints its output as go test -v would have.
go_events='
!/^\{.*"Action":"/ { print; next }
!match($0, /"Output":"([^"\\]|\\.)*"/) { print > report; fflush(report); if (wants_json) print; next }
wants_json { print; next }
{
  text = substr($0, RSTART + 10, RLENGTH - 11)
  gsub(/\\\\/, "\001", text); gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\"/, "\"", text)
  gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text); gsub(/\\u0026/, "\\&", text)
  pieces = split(text, piece, "\001")
  for (at = 1; at <= pieces; at++) printf "%s%s", (at > 1 ? "\\" : ""), piece[at]
  fflush()
}'

# Runs the program into the function `keep`, and exits as the program did.
run_and_keep() {
  unset PAIRLAB_REPORTS
  { "$program" "$@" 2>&1; echo $? >"$reports/status.$$"; } | keep
  read -r status <"$reports/status.$$"
  exit "$status"
}

case $name in
python* | pytest)
  case :${PYTHONPATH-}: in
  *":$recorders:"*) ;;
  *) export PYTHONPATH="$recorders${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac
  ;;
go)
  if [ "${1-}" = test ] && command -v awk >/dev/null; then
    shift
    case " $* " in *" -json "* | *" --json "*) wants_json=1 ;; *) wants_json=0 ;; esac
    # Beside -v, -json does not mark go's own lines, and a print with no newline hides the next result.
    for word; do
      shift
      case $word in -v | --v | -v=true | -test.v | -test.v=true) ;; *) set -- "$@" "$word" ;; esac
    done
    keep() { awk -v report="$reports/go.$$" -v wants_json=$wants_json "$go_events"; }
    if [ "${1-}" = -C ]; then
      folder=$2
      shift 2
      run_and_keep test -C "$folder" -json "$@"
    fi
    run_and_keep test -json "$@"
  fi
  ;;
cargo)
  command=
  for word; do case $word in -* | +*) ;; *) command=$word && break ;; esac; done
  if [ "$command" = test ] || [ "$command" = t ]; then
    # Quietly, it names no test.
    for word; do
      shift
      case $word in -q | --quiet) ;; *) set -- "$@" "$word" ;; esac
    done
    keep() { tee "$reports/cargo.$$"; }
    run_and_keep "$@"
  fi
  ;;
node)
  has_own_json=
  case " $* " in *" --json"* | *" --outputFile"*) has_own_json=1 ;; esac
  for word; do
    shift
    set -- "$@" "$word"
    case ${has_own_json}/$word in
    /jest | /*/jest | /*/jest.js)
      set -- "$@" --json "--outputFile=$reports/jest.$$"
      has_own_json=1
      unset PAIRLAB_REPORTS
      ;;
    */--test) unset PAIRLAB_REPORTS ;;
    esac
  done
  # Node before 18.15 has no reporters. Those in NODE_OPTIONS could not be told their destinations.
  case ${NODE_OPTIONS-} in *--test-reporter*) exec "$program" "$@" ;; esac
  "$program" --test-reporter=tap --version >/dev/null 2>&1 || exec "$program" "$@"
  # Reporters and destinations are paired in order, and a lone reporter's is implied.
  case " $* " in
  *" --test-reporter-destination"*) ;;
  *" --test-reporter"*) set -- --test-reporter-destination=stdout "$@" ;;
  *) set -- --test-reporter=spec --test-reporter-destination=stdout "$@" ;;
  esac
  set -- "--test-reporter=$recorders/reporter.mjs" "--test-reporter-destination=$reports/lines.$$" "$@"
  ;;
esac
exec "$program" "$@"
