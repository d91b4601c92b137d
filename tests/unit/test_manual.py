"""The manual explains every code and error, and its commands are all run."""

import pathlib
import re

import pytest
from neutron_lib import exceptions as lib_exceptions

import neutron_rp_sync
from neutron_rp_sync import codes
from neutron_rp_sync.admission import refusals
from neutron_rp_sync.api import exceptions
from neutron_rp_sync.health import counts
from tests.harness import manual

SOURCE = pathlib.Path(neutron_rp_sync.__file__).parent
TESTS = pathlib.Path(__file__).parents[1]


def read_all(folder):
    return '\n'.join(path.read_text() for path in folder.rglob('*.py'))


def list_refusals():
    """List the classes of the plugin's own 409 and 503 errors."""
    bases = 'Conflict|InUse|ServiceUnavailable'
    return re.findall(
        rf'class (\w+)\(exceptions\.(?:{bases})\)', read_all(SOURCE)
    )


@pytest.mark.parametrize(
    'names',
    [
        codes.AlarmCode,
        [*codes.ErrorCode, counts.NO_CAUSE],
        codes.WarningCode,
        codes.Finding,
        codes.Misfit,
        ['OverQuota', *list_refusals()],
    ],
)
def test_troubleshooting_has_an_entry_for_each(names):
    page = (manual.SOURCE / 'troubleshooting.rst').read_text()
    terms = ' '.join(re.findall(r'^(``.*)\n   \S', page, re.MULTILINE))
    assert len(names) > 1
    assert [name for name in names if f'``{name}``' not in terms] == []


def test_troubleshooting_quotes_each_refusal_as_the_client_prints_it():
    page = (manual.SOURCE / 'troubleshooting.rst').read_text()
    quoted = dict(re.findall(r'^``(\w+)``, \d+: "(.*)"$', page, re.MULTILINE))
    classes = vars(lib_exceptions) | vars(exceptions) | vars(refusals)
    assert len(quoted) > 1
    for name, words in quoted.items():
        assert words in classes[name].message


def test_a_test_names_each_section_that_has_commands():
    tests = read_all(TESTS)
    assert [
        (page.name, title)
        for page in manual.SOURCE.glob('*.rst')
        for title, commands in manual.list_commands(page).items()
        if commands and repr(title) not in tests
    ] == []
