"""The manual's commands, run by a shell as they are written."""

import pathlib
import re
import shlex
import subprocess
import sys

from neutron_rp_sync.sandbox import processes

SOURCE = pathlib.Path(__file__).parents[2] / 'doc/source'


class Steps:
    def __init__(self, page, title, environment):
        """:param title: of a section. None stands for the whole page."""
        text = (SOURCE / page).read_text()
        if title:
            section = rf'^{title}\n[~-]+\n(.*?)(^[^\n]+\n[~-]+$|\Z)'
            text = re.search(section, text, re.MULTILINE | re.DOTALL)[1]
        # A line that ends in a backslash, a pipe or && goes on.
        self.commands = re.findall(r'^ +\$ ((?:.*[\\|&]\n)*.*)', text, re.M)
        self._environment = processes.environment(**environment)
        scripts = pathlib.Path(sys.executable).parent
        self._environment['PATH'] = f'{scripts}:/usr/bin:/bin'

    def next(self, status=0, cwd=None, **values):
        """Run the next command, with values for its words in capitals."""
        command = re.sub(
            r'\b[A-Z]+\b',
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
