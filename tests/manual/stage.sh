#!/usr/bin/env bash
# Runs one page's examples, which are its arguments, in a scratch home and a network of its own.
# shellcheck disable=SC2016 # Patterns and examples are quoted as they are written.
set -eo pipefail

field() { python3 -c 'import json, sys; it = json.load(sys.stdin); print((it[0] if isinstance(it, list) else it)[sys.argv[1]])' "$1"; }
of() { meshnode --json "${@:2}" | field "$1"; }
# Puts fixed shell text in place of some of the example.
reword() { line=${line//$1/$2}; }
# Puts a value in place of a word. The line only refers to it, since a random id or path may hold the next word to fill.
fill() { reword "$1" "\"\${values[${#values[@]}]}\"" && values+=("$2"); }
# Has the example run on another device of the household.
on() {
  [[ -d ~/$1 ]] || meshnode --home ~/"$1" join "$(of ticket invite)" --device "$1"
  meshnode --home ~/"$1" sync
  line="MESHNODE_HOME=~/$1 $line"
}
# The example needs what is out of reach here, and must say so.
fails() { failure=$1; }
found() {
  of recovery_phrase init --device laptop >phrase.txt
  meshnode daemon start
  memory=$(of id remember "The boiler is a BX-20417")
}

finish() {
  for home in ~/.local/share/meshnode ~/*/; do meshnode --home "$home" daemon stop || true; done
  gpgconf --kill all
  kill "$ollama"
} &>/dev/null

python3 "${0%/*}/ollama.py" &>/dev/null &
ollama=$!
trap finish EXIT
until curl --silent localhost:11434; do sleep 0.05; done >/dev/null

mkdir -p ~/{code/orchard,notes,Sync/with-heron,.local/share/bash-completion/completions}
cd ~/code/orchard
for file in CLAUDE.md ~/notes/a.md review.md pruning.md notes.txt report.pdf; do echo "Prune in winter." >"$file"; done
echo "echo pruned" >prune.sh
echo "title: The keeper" >keeper.yaml
echo "agents: {coder: {tier: code}}" >crew.yaml
echo '{"description": "Get a forecast", "parameters": {"type": "object"}}' >weather.json
echo '<testsuite><testcase classname="console" name="print"/></testsuite>' >junit.xml
printf 'class Console:\n    def print(self): ...\n' >console.py
git init --quiet && git add . && git -c user.name=a -c user.email=a@example.org commit --quiet -m Start
ln -s /bin/true ~/bin/restic
found >/dev/null

prepare() {
  case $line in
  # These are not run: they build or install, or are other programs' own.
  cargo\ * | pip\ * | uv\ * | tar\ * | ssh\ * | age\ * | simulations/*) line=: ;;

  "meshnode init"*) meshnode daemon stop && rm -r ~/.local/share/meshnode && line="$line; meshnode daemon start" ;;
  "meshnode join TICKET"*) reword TICKET "TICKET --home ~/desktop" && fill TICKET "$(of ticket invite)" ;;
  "meshnode verify ID"*) fill ID "$(of id list)" ;;
  "meshnode job add"*"--on desktop"*) (on desktop) ;;
  "meshnode job add"*"--on server"*) (on server) ;;
  "meshnode job approve"*) on "${example##* }" && reword " backup" " backup --yes" ;;
  "meshnode job logs"*) line="timeout 1 $line || [[ \$? = 124 ]]" ;;
  "meshnode secret set"*) line="echo sesame | $line" ;;
  "meshnode channel add telegram"*) line="$line --token-file <(echo 1:token)" && fails api.telegram.org ;;
  "meshnode model pull --from DIR"*) fill DIR ~/notes && fails tokenizer.json ;;
  "meshnode model pull"*) fails huggingface.co ;;
  "meshnode model add anthropic"*) line="$line --key-file <(echo key)" && fails anthropic ;;
  "meshnode model add ollama"*) reword "MODEL --url server" "first --url localhost" ;;
  "meshnode process run"*) for n in {1..10}; do meshnode raw add "Frost in row $n"; done ;;
  "meshnode process accept"*) fill 3f9a "$(of id process list)" ;;
  "meshnode plugin add time"*) fails uvx ;;
  "meshnode plugin add weather"*) echo sesame | meshnode secret set WEATHER_KEY ;;
  "meshnode agent run"*) reword "agent run" "agent run --yes --test true" && fails "changed nothing" ;;

  "meshnode episode add"*) fill RAW "$(of id raw list)" ;;
  "meshnode belief add"*) fill EPISODE "$(of id episode list)" ;;
  "meshnode value add"*) fill BELIEF "$(of id belief list)" ;;
  "meshnode why"*) fill VALUE "$(of id value list)" ;;
  "meshnode belief "*) fill 77c1 "$(of id belief list)" && fill 90d2 "$(of id episode list)" ;;
  "meshnode import PATH"*) fill PATH notes.txt.md && cp notes.txt notes.txt.md ;;
  "meshnode import ~/.kernle"* | "meshnode import ~/.skcapstone"* | "meshnode import ~/.kognisant"*) fails "No such file" ;;
  "crontab -l"*) reword "crontab -l" "echo '@daily true'" ;;

  "gpg --armor --export"*) gpg --batch --passphrase "" --quick-generate-key you@example.org future-default ;;
  "meshnode identity decrypt"*) meshnode identity encrypt notes.txt --to assistant >reply.asc ;;
  "meshnode did card > wren"*) meshnode --home ~/wren init --name wren && line="MESHNODE_HOME=~/wren $line" ;;
  "meshnode contact add heron"*) meshnode --home ~/heron init --name heron && meshnode --home ~/heron did card >heron.card.json ;;
  "meshnode did verify"*) fails example.org ;;
  "meshnode identity prove"* | "meshnode verify EVENT"*)
    fill EVENT "$(of event identity history)" && fill ID "$(of household status)" ;;
  "meshnode task add"*) fill 3f9a "$(of id task add "Buy a hinge")" && meshnode task complete "$(of id task list)" ;;
  "meshnode task "*) fill ID "$(of id task list)" ;;
  "meshnode message show"*) fill 3f9a "$(of id message list)" ;;

  "meshnode sync add-backend git"*) fails example.org ;;
  "meshnode sync vault add-backend"*) fill /media/backup ~/Sync ;;
  "meshnode sync vault export"*) fill FILE "$(find ~/Sync -name '*.vault' | head -1)" ;;
  "meshnode restore"*) meshnode sync && reword FOLDER_OR_VAULT "--home ~/new --device new ~/Sync/meshnode" ;;
  "meshnode device remove OLD"*) reword OLD_DEVICE "laptop --home ~/new --yes" ;;
  "meshnode device remove laptop"*)
    meshnode daemon stop && rm -r ~/.local/share/meshnode && found && (on stolen)
    meshnode --home ~/stolen remember "Feed the cat" && (on stolen) && reword laptop "stolen --yes" ;;
  "meshnode quarantine adopt"*) fill ID "$(of event quarantine)" ;;
  esac
  fill 3f9a "$memory"
}

for example; do
  line=${example%% # *} failure='' values=()
  echo "$example" >&2
  prepare >/dev/null
  status=0
  eval "$line" &>~/said </dev/null || status=$?
  if [[ $failure && $status = 1 ]] && grep --quiet "$failure" ~/said; then continue; fi
  if [[ $failure || $status != 0 ]]; then cat ~/said >&2 && exit 1; fi
done
