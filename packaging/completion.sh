# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# Completion for pmulua. Subcommands and options come from its --help, and names from its list.

# _pmulua_options PROGRAM SUBCOMMAND: a line for each option, with what its value is called.
_pmulua_options() {
    "$1" ${2:+"$2"} --help 2>/dev/null | awk -v subcommand="$2" '
        NR == 1 { listed = subcommand == "" || subcommand == "check" || $3 == subcommand }
        # Some have no help of their own, and only a line of usage.
        $1 == "pmulua" && $2 == subcommand {
            for (; match($0, /--[a-z][a-z-]*( [A-Z]+)?/); $0 = substr($0, RSTART + RLENGTH))
                print substr($0, RSTART, RLENGTH)
        }
        listed && sub(/^[+ ] +-/, "-") {
            short = /^-., / ? substr($0, 1, 2) : ""
            match($0, /--[a-z-]+( [^ ]+)?/)
            split(substr($0, RSTART, RLENGTH), first, " ")
            if (short) print short, first[2], first[1]
            print first[1], first[2], first[1]
            while (($0 = substr($0, RSTART + RLENGTH)) && match($0, /--[a-z][a-z-]*/))
                print substr($0, RSTART, RLENGTH)
        }'
}

# _pmulua_item: completes the last item of a list with commas, from the lines of stdin.
_pmulua_item() {
    local item last=${cur##*,}
    while read -r item; do
        [[ ${item,,} != "${last,,}"* ]] || COMPREPLY+=("${cur%"$last"}$item")
    done
    __ltrim_colon_completions "$cur"
}

# _pmulua_names PROGRAM KINDS: the names whose kind matches that pattern.
_pmulua_names() {
    _pmulua_item < <("$1" list --json -- "${cur##*,}*" 2>/dev/null |
        awk -F'"' -v kinds="^($2)\$" '$4 ~ kinds { print $8 }')
}

# _pmulua_value PROGRAM SUBCOMMAND VALUE OPTION
_pmulua_value() {
    case $3:$4 in
    FILE:* | PATH:*) _filedir ;;
    EVENT*) _pmulua_names "$1" 'hardware|cache|software|reading|pmu|vendor|tracepoint' ;;
    *:--metric*) _pmulua_names "$1" 'metric|metricgroup' ;;
    PID*) _pmulua_item < <(cd /proc && compgen -G '[0-9]*') ;;
    USER:*) _pmulua_item < <(compgen -u) ;;
    GLOB:*) _pmulua_item < <(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]_.-]*') ;;
    FORMAT:*) _pmulua_item < <("$1" "$2" --help | sed -n '1s/.*--format \([a-z|]*\).*/\1/p' | tr '|' '\n') ;;
    esac
}

_pmulua() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split
    _init_completion -s -n : || return
    local program=${words[0]/#\~\//$HOME/} subcommands subcommand='' at=1 operands=0 option value long
    local -A values

    subcommands=$("$program" --help 2>/dev/null | sed -n 's/^  *pmulua \([a-z][a-z]*\).*/\1/p')
    if ((cword > 1)) && [[ $'\n'$subcommands$'\n' == *$'\n'"${words[1]}"$'\n'* ]]; then
        subcommand=${words[1]} at=2
    fi
    while read -r option value long; do
        [[ $value != --* ]] || value=
        values[$option]=${values[$option]:-${value:+$value ${long:-$option}}}
    done < <(_pmulua_options "$program" "$subcommand")

    for (( ; at < cword; at++)); do
        if [[ ${words[at]} == -- ]]; then
            [[ $subcommand == @(|check|stat) ]] || { _filedir; return; }
            _pmulua_command $((at + 1))
            return
        elif [[ ${words[at]} == -?* ]]; then
            [[ -z ${values[${words[at]}]-} ]] || ((at++))
        elif [[ $subcommand == stat ]]; then
            _pmulua_command $at
            return
        else
            ((++operands))
        fi
    done

    if ((operands)) && [[ $subcommand == @(|check) ]]; then
        _filedir # the script's arguments
    elif [[ $prev == -?* && ${values[$prev]-} ]]; then
        _pmulua_value "$program" "$subcommand" "${values[$prev]% *}" "${values[$prev]#* }"
    elif [[ $cur == -* ]]; then
        _pmulua_item < <(printf '%s\n' "${!values[@]}" | grep -e '^--')
    else
        case $subcommand:$operands in
        :0 | check:0 | replay:0) _filedir lua ;;
        replay:* | report:* | export:*) _filedir ;;
        list:*) _pmulua_names "$program" '[a-z]+' ;;
        stat:*) _pmulua_command "$cword" ;;
        esac
        ((cword > 1)) || _pmulua_item <<<"$subcommands"
    fi
}

# _pmulua_command AT: completes the command that starts there. COMP_WORDS is also split at : and =.
_pmulua_command() {
    local at before joined=
    printf -v before %s "${words[@]:0:$1}"
    for ((at = 0; ${#joined} < ${#before}; at++)); do
        joined+=${COMP_WORDS[at]}
    done
    _command_offset $at
}

complete -F _pmulua pmulua
