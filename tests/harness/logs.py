"""Read what Neutron's processes log."""

import re

_RECORD = re.compile(
    r'^(?=.*\b(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) [\w.]+ \['
    r'|Exception in th)',
    re.MULTILINE,
)
# From a logger of ours, or from a thread that died in our code.
_OURS = re.compile(
    r'.*?\b[A-Z]+ neutron_rp_sync[\w.]* \['
    r'|Exception in th(?s:.*)/neutron_rp_sync/'
)


class Tail:
    """Each read returns what was logged since the last, or since its start."""

    def __init__(self, plane):
        self._plane = plane
        self._offsets = {
            path: path.stat().st_size
            for path in plane.neutron_logs()
            if path.exists()
        }

    def read(self):
        text = ''
        for path in self._plane.neutron_logs():
            if not path.exists():
                continue
            with path.open('rb') as log:
                log.seek(self._offsets.get(path, 0))
                text += log.read().decode(errors='replace')
                self._offsets[path] = log.tell()
        return text


def find_exceptions(text):
    """Return each record of the plugin that has a traceback."""
    return [
        record
        for record in _RECORD.split(text)
        if _OURS.match(record) and 'Traceback (most recent' in record
    ]
