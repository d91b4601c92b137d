"""The manual's commands, run by a shell as they are written."""

import pathlib
import re
import shlex
import subprocess
import sys

from neutron_rp_sync.sandbox import processes

SOURCE = pathlib.Path(__file__).parents[2] / 'doc/source'


def list_commands(page):
    """Return each section's commands, by its title."""
    _, *parts = re.split(r'^(.+)\n[=~-]{3,}$', page.read_text(), flags=re.M)
    # A line that ends in a backslash, a pipe or && goes on.
    return {
        title: re.findall(r'^ +\$ ((?:.*[\\|&]\n)*.*)', text, re.M)
        for title, text in zip(parts[::2], parts[1::2], strict=True)
    }


class Steps:
    def __init__(self, page, titles, environment):
        """:param titles: that of one section, or a list of several."""
        sections = list_commands(SOURCE / page)
        titles = [titles] if isinstance(titles, str) else titles
        self.commands = [each for title in titles for each in sections[title]]
        scripts = pathlib.Path(sys.executable).parent
        self._environment = processes.environment(**environment)
        self._environment['PATH'] = environment.get(
            'PATH', f'{scripts}:/usr/bin:/bin'
        )

    def next(self, status=0, cwd=None, **values):
        """Run the next command, with values for its words in capitals."""
        command = re.sub(
            r'\b[A-Z_]+\b',
            lambda word: shlex.quote(values.get(word[0], word[0])),
            self.commands.pop(0),
        )
        done = subprocess.run(
            command,
            shell=True,
            cwd=cwd,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, (command, done.stdout, done.stderr)
        return done.stdout
