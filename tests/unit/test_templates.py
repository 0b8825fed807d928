import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marshmallow import ValidationError

from cardhour.scripts.templates import Template

VALUES = st.lists(
    st.sampled_from([*"'\"\\$`;&|*~# \n\t(){}!=a中", "$(echo x)", "EOF", "{{v}}"]), max_size=8
).map("".join)
PLACES = {
    "printf %s {{v}}": "{}",
    "printf %s pre{{v}}post": "pre{}post",
    "printf %s '<{{v}}>'": "<{}>",
    'printf %s "<{{v}}>"': "<{}>",
    "printf %s \"it's {{v}}\" 'a \"{{v}}'": "it's {0}a \"{0}",
    'printf %s "$(printf %s. "{{v}}")"': "{}.",
    'printf %s "$(printf %s. {{v}})"': "{}.",
    "# it's {{v}}\nprintf %s {{v}}": "{}",
    'x=1; printf %s "$x{{v}}" $x{{v}}': "1{0}1{0}",
    'x={{v}}; printf %s "$x"; printf %s \\\'{{v}}': "{0}'{0}",
    ": $((1<<2)) ${x:-'}'} $#; cat <<E\nit's\nE\nprintf %s {{v}}": "it's\n{}",
}


def run(command, value):
    filled = Template({"command": command}).fill({"v": value}).command
    return subprocess.run(["bash", "-c", filled], capture_output=True, text=True).stdout


@pytest.mark.parametrize("command", PLACES)
@settings(max_examples=40)
@given(value=VALUES)
def test_a_value_stays_text_wherever_it_stands(command, value):
    assert run(command, value) == PLACES[command].format(value)


@pytest.mark.parametrize("opening", ["<<END", "<<'END'"])
def test_a_value_stays_text_in_a_here_document(opening):
    assert run(f"cat {opening}\n<{{{{v}}}}>\nEND", "a'b\" $(c) `d` \\") == "<a'b\" $(c) `d` \\>\n"
    with pytest.raises(ValidationError, match="one line"):
        run(f"cat {opening}\n{{{{v}}}}\nEND", "x\nEND\necho out")


@pytest.mark.parametrize(
    "command", ["echo `echo {{v}}`", "echo $(({{v}}))", "echo ${x:-{{v}}}", "echo $'{{v}}'", "echo \\{{v}}"]
)
def test_where_quoting_is_unsure_only_plain_values_pass(command):
    assert run(command, "12") == "12\n"
    with pytest.raises(ValidationError, match="`env`"):
        run(command, "$(echo x)")


@pytest.mark.parametrize(
    "script", ["#!/bin/bash\n#SBATCH -J {{v}}\ntrue", "#!/usr/bin/env python3\nprint('{{v}}')"]
)
def test_a_value_cannot_change_a_directive_or_a_python_script(script):
    with pytest.raises(ValidationError, match="only letters"):
        Template({"script": script}).fill({"v": "a' --gres=gpu:8"})


def test_every_kind_of_field_takes_parameters():
    fields = {
        "command": ["x", "{{v}}"],
        "gpus": "{{n}}",
        "env": {"V{{n}}": "{{ v }}"},
        "retry": {"times": "{{n}}"},
        "qos": "{{none}}",
    }
    request = Template(fields).fill({"v": "a b", "n": "2", "none": ""})
    assert (request.command, request.gpus, request.env, request.retry.times, request.qos) == (
        ("x", "a b"),
        2,
        {"V2": "a b"},
        2,
        None,
    )
