"""Add the quotas of guarantees to the built-in ``quota set``."""

import argparse
from typing import Any

from cliff import hooks
from osc_lib import exceptions

from neutron_rp_sync.codes import Quota
from neutron_rp_sync.osc import lookup
from neutron_rp_sync.osc.client import QUOTAS, Client

_MOST = 2**31 - 1
_HELP = {
    Quota.EGRESS: ('<kbps>', 'egress bandwidth'),
    Quota.INGRESS: ('<kbps>', 'ingress bandwidth'),
    Quota.PACKET_RATE: ('<kpps>', 'packet rate'),
}


class SetGuaranteeQuota(hooks.CommandHook):
    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        for name, (metavar, what) in _HELP.items():
            parser.add_argument(
                f'--{name}'.replace('_', '-'),
                metavar=metavar,
                type=_parse_limit,
                help=f"New limit for the guaranteed {what} of the project's "
                'ports; -1 for none (neutron-rp-sync)',
            )
        return parser

    def get_epilog(self) -> None:
        return None

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        if _read_limits(parsed_args) and (
            parsed_args.quota_class or parsed_args.default
        ):
            raise exceptions.CommandError(
                'Neutron takes default quotas from [quotas] in neutron.conf.'
            )
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        if limits := _read_limits(parsed_args):
            app = self.cmd.app
            project = lookup.find_project(app, parsed_args.project)
            force = {'force': True} if parsed_args.force else {}
            Client(app).update(QUOTAS, project, **limits, **force)
        return return_code


def _read_limits(args: argparse.Namespace) -> dict[str, int]:
    given = {str(name): getattr(args, name) for name in Quota}
    return {name: limit for name, limit in given.items() if limit is not None}


def _parse_limit(typed: str) -> int:
    try:
        if -1 <= (limit := int(typed)) <= _MOST:
            return limit
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f'{typed!r} is not a whole number from -1 to {_MOST}, with no unit'
    )
