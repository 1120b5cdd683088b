# `_sconverge_syntax COMMAND` calls `_sconverge_add WORD OFFER HELP` for each flag, and for the
# OPERAND or OPERANDS; with no command, also for each command. OFFER is what completes the value.

_sconverge_revisions() {
    compadd "$@" -- ${(f)"$(git for-each-ref --format='%(refname:short)' 2>/dev/null && echo HEAD)"}
}

_sconverge_add() {
    local action=' ' help=${3//\]/\\]}
    case $2 in
    files) action=_files ;;
    folders) action='_path_files -/' ;;
    revisions) action=_sconverge_revisions ;;
    'words '*) action="(${2#words })" ;;
    esac
    case $1 in
    --) takes_program=yes && specs+=("--[$help]") ;;
    -*) specs+=("*$1${2:+=}[$help]${2:+:value:$action}") ;;
    OPERAND) specs+=("1:argument:$action") ;;
    OPERANDS) specs+=("*:argument:$action") ;;
    *) names+=("$1:$3") ;;
    esac
}

_sconverge() {
    local curcontext=$curcontext state state_descr line takes_program
    local -A opt_args
    local -a specs names
    _sconverge_syntax ''
    _arguments -C : $specs '1:command:{_describe command names}' '*::argument:->rest' && return
    [[ $state == rest ]] || return
    if [[ $words[1] == help ]]; then
        _describe command names
        return
    fi
    specs=()
    _sconverge_syntax $words[1]
    local end=${words[(i)--]}
    if [[ -n $takes_program ]] && ((end < CURRENT)); then
        shift $end words
        ((CURRENT -= end))
        _normal
    else
        _arguments : $specs
    fi
}

# This file is either autoloaded, as the body of _sconverge, or sourced.
if [[ $funcstack[1] == _sconverge ]]; then
    _sconverge "$@"
else
    compdef _sconverge sconverge
fi
