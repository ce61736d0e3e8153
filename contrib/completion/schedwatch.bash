# shellcheck shell=bash
# Completion for schedwatch. Every word comes from the program's own --help.

# The commands or questions that a help text lists before its options and examples.
_schedwatch_entries() {
	sed -En '/^(Options|Examples):/q; s/^  ([a-z][a-z-]*) .*/\1/p'
}

_schedwatch() {
	local program=$1 word=$2 previous=$3 help value words

	COMPREPLY=()
	# Bash splits --option=value into three words.
	if [[ $word == = ]]; then
		word=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if ((COMP_CWORD == 1)); then
		words="--help --version $("$program" --help 2>/dev/null | _schedwatch_entries)"
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
		return
	fi
	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return

	# What the previous word takes, if it is an option: FILE, TIME, auto|text|json...
	if [[ $previous =~ ^--?[a-zA-Z-]+$ ]]; then
		value=$(sed -En "/^Options:/,/^\$/{
			s/^  (-., )?$previous ([^ ]+) .*/\2/p
			s/^  $previous, [^ ]+ ([^ ]+) .*/\1/p
		}" <<<"$help")
	fi
	if [[ -z $value && $word == -* ]]; then
		words=$(sed -En '/^Options:/,/^$/s/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
	elif [[ -z $value && ${help%%$'\n'*} == *DIR* ]]; then
		value=DIR
	elif [[ -z $value ]]; then
		words=$(_schedwatch_entries <<<"$help")
	fi
	case $value in
	DIR) compopt -o dirnames 2>/dev/null ;;
	FILE | PATH | COMMAND) compopt -o default 2>/dev/null ;;
	*'|'*) words=$(tr '|' '\n' <<<"$value" | grep '^[a-z]*$') ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _schedwatch schedwatch
