"""``openstack network agent ...``, as the client's tests call it."""

import json


class Shell:
    def __init__(self, cloud):
        self._plane = cloud.plane

    def __call__(self, command, *arguments, status=0, note=None, **variables):
        """On success, stderr must hold ``note``, or else be empty."""
        done = self._plane.openstack(
            'network', 'agent', *command.split(), *arguments, **variables
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert 'Traceback' not in done.stderr
        if note:
            assert note in done.stderr
        else:
            assert status or not done.stderr
        return done

    def words(self, *words, **options):
        """Return stdout on one line, whatever the layout has folded."""
        return ' '.join(self(*words, **options).stdout.split())

    def json(self, *words, **options):
        return json.loads(self(*words, '-f', 'json', **options).stdout)

    def column(self, name, *words, **options):
        return [row[name] for row in self.json(*words, **options)]
