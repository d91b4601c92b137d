import subprocess
import sys

from neutron_rp_sync.sandbox import processes

PICK = """
import random, sys
from neutron_rp_sync.sandbox import processes

first, choice = [int(sys.argv[1])], random.SystemRandom().choice
random.SystemRandom.choice = lambda _, of: first.pop() if first else choice(of)
print(processes.free_port())
"""


def test_no_other_process_picks_a_port_that_is_not_listened_on_yet():
    taken = processes.free_port()
    picked = subprocess.check_output([sys.executable, '-c', PICK, str(taken)])
    assert int(picked) != taken
