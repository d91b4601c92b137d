"""Parse a chassis' ``other_config`` into the options that an agent sends.

ML2/OVN parses the same text when it binds a port, so we offer a bridge only if
ML2/OVN would find it too. An item that makes ML2/OVN raise, or that it skips
silently, becomes a ``Fault`` of that bridge alone, which then keeps its old
capacity. ``reporters/report.py`` validates the values later, as for an agent.
This module does no I/O.
"""

import collections
import dataclasses
import difflib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from neutron_lib import constants
from neutron_lib.placement import constants as placement_constants
from neutron_lib.placement import utils as placement_utils
from neutron_lib.utils import helpers

from neutron_rp_sync.reporters import raw_report
from neutron_rp_sync.reporters.raw_report import Fault
from neutron_rp_sync.text import quote

CMS_OPTIONS = 'ovn-cms-options'
BRIDGE_MAPPINGS = 'ovn-bridge-mappings'
CARD = 'card-serial-number'
# Room for over 150 bridges, each with a hypervisor name of 64 characters.
MAX_LENGTH = 16384

_MAX_FAULTS = 50
_BANDWIDTHS = constants.RP_BANDWIDTHS
_HYPERVISORS = constants.RP_HYPERVISORS
_DEFAULTS = constants.RP_INVENTORY_DEFAULTS
# By option, the directions of an item's amounts.
RATES = {
    constants.RP_PP_WITHOUT_DIRECTION: (constants.ANY_DIRECTION,),
    constants.RP_PP_WITH_DIRECTION: (
        constants.EGRESS_DIRECTION,
        constants.INGRESS_DIRECTION,
    ),
}
_RATE_DEFAULTS = constants.RP_PP_INVENTORY_DEFAULTS
_QUOTES = '"\'\u2018\u2019\u201c\u201d'
_WORD = re.compile(rf'[^\s:=\\{_QUOTES}]+')
_STRAY_MARK = re.compile(rf'[=\\{_QUOTES}]')
# ``Fault.device`` for a fault that affects no bridge. None affects them all.
_NO_BRIDGE = ''
_FORMS = {
    _BANDWIDTHS: 'BRIDGE:EGRESS:INGRESS, in whole kbit/s and with no unit',
    _HYPERVISORS: 'BRIDGE:HYPERVISOR',
    BRIDGE_MAPPINGS: 'PHYSNET:BRIDGE',
    constants.RP_PP_WITHOUT_DIRECTION: 'HYPERVISOR:KPPS',
    constants.RP_PP_WITH_DIRECTION: 'HYPERVISOR:EGRESS:INGRESS',
}


@dataclasses.dataclass(frozen=True)
class _Option:
    name: str
    items: list[str]
    # The items after a comma or a second "=", which ML2/OVN never sees.
    cut_off: list[str]


def is_gateway(other_config: Mapping[str, str]) -> bool:
    return 'enable-chassis-as-gw' in _pieces(other_config.get(CMS_OPTIONS, ''))


def hypervisors(other_config: Mapping[str, str]) -> set[str]:
    """Return the hypervisors that a chassis names, ignoring bad items."""
    pieces = _pieces(other_config.get(CMS_OPTIONS, ''))
    pairs = map(_pair, _find(_HYPERVISORS, pieces).items)
    return {pair[1] for pair in pairs if pair}


def split(other_config: Mapping[str, str], host: str = '') -> dict[str, Any]:
    """Return an agent's ``configurations``, plus ``faults``. Never raises."""
    for key in (CMS_OPTIONS, BRIDGE_MAPPINGS):
        if (length := len(other_config.get(key, ''))) > MAX_LENGTH:
            text = f'has {length} characters, and the limit is {MAX_LENGTH}'
            return _unreadable([Fault(key, 'the value', text, None, True)])

    pieces = _pieces(other_config.get(CMS_OPTIONS, ''))
    found = _split_bridges(pieces, other_config.get(BRIDGE_MAPPINGS, ''))
    named = set(found[_HYPERVISORS].values())
    faults = list(_misspelt_rates(pieces))
    found |= _split_rates(
        pieces, named.pop() if len(named) == 1 else host, faults
    )
    found['faults'] += [
        list(fault._replace(device=_NO_BRIDGE, rates=True))
        for fault in faults[:_MAX_FAULTS]
    ]
    for key, _, serial in (piece.partition('=') for piece in pieces):
        if key == CARD and serial:
            found[CARD] = serial
    return found


def _split_rates(
    pieces: list[str], default: str, faults: list[Fault]
) -> dict[str, Any]:
    """Return the options for packet rates, which ML2/OVN does not read.

    :param default: the hypervisor of an item that names none.
    """
    options = (_find(name, pieces) for name in RATES)
    given = [each for each in options if each.items or each.cut_off]
    if not given:
        return {}
    option, *others = given
    for other in others:
        text = f'cannot stand beside {option.name}'
        faults.append(Fault(other.name, 'the option', text, None))
    rates: dict[str, Any] = {}
    for item in option.items:
        name, *amounts = (word.strip() for word in item.split(':'))
        name, directions = name or default, RATES[option.name]
        if len(amounts) != len(directions) or not _WORD.fullmatch(name):
            text = f'is not {_FORMS[option.name]}'
        elif name in rates:
            text = 'names a hypervisor for the second time'
        else:
            pairs = zip(directions, amounts, strict=True)
            rates[name] = {key: amount or None for key, amount in pairs}
            continue
        faults.append(Fault(option.name, quote(item), text, None))
    for item in option.cut_off:
        text = 'is outside the option. Put ";" between items, and no comma'
        faults.append(Fault(option.name, quote(item), text, None))
    defaults = _defaults(_find(_RATE_DEFAULTS, pieces), faults)
    return {
        option.name: dict.fromkeys(rates) if faults else rates,
        _RATE_DEFAULTS: defaults,
    }


def _split_bridges(pieces: list[str], bridge_mappings: str) -> dict[str, Any]:
    bandwidth_option = _find(_BANDWIDTHS, pieces)
    hypervisor_option = _find(_HYPERVISORS, pieces)
    faults = list(_misspelt_options(pieces))
    bandwidths = _bandwidths(bandwidth_option, faults)
    # A fault in the hypervisors or the mappings is reported only for a bridge
    # that has a bandwidth.
    secondary: list[Fault] = []
    places = _hypervisors(hypervisor_option, secondary)
    mappings = _mappings(bridge_mappings, secondary)
    faults.extend(fault for fault in secondary if fault.device in bandwidths)
    defaults = (
        _defaults(_find(_DEFAULTS, pieces), faults) if bandwidths else {}
    )
    for bridge in bandwidths:
        explained = any(fault.device in (bridge, None) for fault in faults)
        if bridge not in places and not explained:
            faults.extend(_unplaced(bridge, bandwidths[bridge]))

    frozen = {fault.device for fault in faults}
    if None in frozen or len(faults) > _MAX_FAULTS:
        return _unreadable(faults, places)
    return {
        _BANDWIDTHS: {
            bridge: amounts
            for bridge, amounts in bandwidths.items()
            if bridge in places and bridge not in frozen
        },
        _HYPERVISORS: places,
        _DEFAULTS: defaults,
        'bridge_mappings': mappings,
        'faults': [list(fault) for fault in faults],
    }


def dump(configurations: Mapping[str, Any]) -> str:
    return json.dumps(configurations, sort_keys=True)


def load(stored: str) -> dict[str, Any]:
    """Parse the output of ``dump``. Return {} for a damaged row."""
    loaded = raw_report.load_configurations(stored)
    return loaded if raw_report.reports_resources(loaded) else {}


def load_faults(configurations: Mapping[str, Any]) -> tuple[Fault, ...]:
    return tuple(
        Fault(*fields[: len(Fault._fields)])
        for fields in configurations.get('faults', ())
    )


def _unreadable(
    faults: list[Fault], places: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Return a report in which every bridge keeps its old capacity."""
    return {
        _BANDWIDTHS: {},
        _HYPERVISORS: places or {},
        _DEFAULTS: {},
        'bridge_mappings': {},
        'faults': [
            list(fault._replace(device=None)) for fault in faults[:_MAX_FAULTS]
        ],
    }


def _pieces(text: str) -> list[str]:
    return [piece.strip() for piece in text.split(',')]


def _find(name: str, pieces: list[str]) -> _Option:
    """Parse the first piece that contains ``name``, as ML2/OVN does."""
    for number, piece in enumerate(pieces):
        if name in piece:
            key, _, value = piece.partition('=')
            items = _items(value)
            end = next(
                (n + 1 for n, item in enumerate(items) if '=' in item), None
            )
            cut_off = items[end:] if end else []
            if '=' not in piece:
                cut_off = _items(key.partition(name)[2].lstrip(': '))
            for stray in itertools.takewhile(_is_item, pieces[number + 1 :]):
                cut_off.extend(_items(stray))
            return _Option(name, items[:end], cut_off)
    return _Option(name, [], [])


def _items(value: str) -> list[str]:
    return [item for item in value.split(';') if item.strip(f' \t{_QUOTES}')]


def _is_item(piece: str) -> bool:
    return '=' not in piece and (':' in piece or piece.isdecimal())


def _first_word(item: str) -> str:
    """Guess which bridge a malformed item was meant for."""
    match = _WORD.search(item)
    return match.group() if match else _NO_BRIDGE


def _fault(option: str, bridge: str, item: str, text: str) -> Fault:
    subject = f'bridge {quote(bridge)}'
    return Fault(option, subject, f'reads {quote(item)}, {text}', bridge)


def _malformed(option: str, bridge: str, item: str) -> Fault:
    if any(mark in item for mark in _QUOTES):
        text = 'in which a quotation mark has become part of the value'
    else:
        text = f'which is not {_FORMS[option]}'
    return _fault(option, bridge, item, text)


def _cut_off(option: _Option, found: Mapping[str, Any]) -> Iterator[Fault]:
    text = (
        f'which is outside the option. Write {option.name}=ITEM;ITEM, with '
        'commas only between options'
    )
    for item in option.cut_off:
        bridge = _first_word(item)
        if item.isdecimal() and option.items:
            # The comma was meant as a separator of thousands.
            last = option.items[-1]
            yield _malformed(option.name, _first_word(last), f'{last},{item}')
        elif bridge not in found:
            yield _fault(option.name, bridge, item, text)


def _bandwidths(option: _Option, faults: list[Fault]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in option.items:
        bridge = _first_word(item)
        try:
            parsed = placement_utils.parse_rp_bandwidths([item])
        except ValueError:
            parsed = {}
        if bridge in found:
            text = 'but is listed twice'
            faults.append(_fault(option.name, bridge, item, text))
        elif bridge and bridge in parsed:
            found.update(parsed)
        elif bridge in map(str.strip, parsed) and bridge:
            text = 'and ML2/OVN takes the space for a part of its name'
            faults.append(_fault(option.name, bridge, item, text))
        else:
            faults.append(_malformed(option.name, bridge, item))
    faults.extend(_cut_off(option, found))
    return found


def _hypervisors(option: _Option, faults: list[Fault]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in option.items:
        bridge = _first_word(item)
        pair = _pair(item)
        if not pair or pair[0] != bridge or _STRAY_MARK.search(pair[1]):
            faults.append(_malformed(option.name, bridge, item))
        elif bridge in found:
            text = 'but is listed twice'
            faults.append(_fault(option.name, bridge, item, text))
        else:
            found[bridge] = pair[1]
    faults.extend(_cut_off(option, found))
    return found


def _mappings(text: str, faults: list[Fault]) -> dict[str, str]:
    pairs = []
    for item in filter(None, _pieces(text)):
        if pair := _pair(item):
            pairs.append(pair)
        else:
            faults.extend(
                _malformed(BRIDGE_MAPPINGS, word, item[:300])
                for word in _WORD.findall(item.replace(';', ' '))[:_MAX_FAULTS]
            )
    physnets = collections.Counter(physnet for physnet, _ in pairs)
    bridges = collections.Counter(bridge for _, bridge in pairs)
    faults.extend(
        _fault(
            BRIDGE_MAPPINGS,
            bridge,
            f'{physnet}:{bridge}',
            'but that physnet or bridge is mapped twice',
        )
        for physnet, bridge in pairs
        if physnets[physnet] > 1 or bridges[bridge] > 1
    )
    return dict(pairs)


def _pair(item: str) -> tuple[str, str] | None:
    try:
        parsed: dict[str, str] = helpers.parse_mappings([item])
    except ValueError:
        return None
    return next(iter(parsed.items()), None)


def _defaults(option: _Option, faults: list[Fault]) -> dict[str, Any]:
    def fault(item: str, text: str, device: str | None) -> None:
        faults.append(Fault(option.name, quote(item), text, device))

    known = sorted(placement_constants.INVENTORY_OPTIONS)
    # As in ML2/OVN, the last value of a field counts.
    items = {
        field: item
        for item in option.items
        for field in known
        if field in item
    }
    found: dict[str, Any] = {}
    for field, item in items.items():
        try:
            found |= placement_utils.parse_rp_inventory_defaults(
                {field: item.split(':')[1]}
            )
        except (ValueError, IndexError):
            kind = 'number' if field == 'allocation_ratio' else 'whole number'
            fault(item, f'is not {field}:N, with a {kind} from 0 up', None)
    for item in option.items:
        if not any(field in item for field in known):
            fault(item, f'is none of {", ".join(known)}', _NO_BRIDGE)
    for item in option.cut_off:
        fault(item, 'is outside the option. Put ";" between items', _NO_BRIDGE)
    return found


def _unplaced(bridge: str, amounts: Mapping[str, Any]) -> Iterator[Fault]:
    if any(amounts.values()):
        yield Fault(
            _HYPERVISORS,
            f'bridge {quote(bridge)}',
            'has a bandwidth but no hypervisor, and a chassis has no default '
            f'one. Add {quote(f"{bridge}:HYPERVISOR")}',
            bridge,
        )


def _misspelt_options(pieces: list[str]) -> Iterator[Fault]:
    """Yield a fault for each option name that looks misspelt.

    Otherwise a typo would look like a removed option, and could remove the
    capacity of every bridge.
    """
    keys = {_first_word(piece).lower(): _first_word(piece) for piece in pieces}
    for name in (_BANDWIDTHS, _HYPERVISORS, _DEFAULTS):
        if any(name in piece for piece in pieces):
            continue
        for key in difflib.get_close_matches(name, keys, n=1, cutoff=0.87):
            yield Fault(
                CMS_OPTIONS,
                quote(keys[key]),
                f'is not an option. Write {name}',
                None if name == _BANDWIDTHS else _NO_BRIDGE,
            )


def _misspelt_rates(pieces: list[str]) -> Iterator[Fault]:
    names = [*RATES, _RATE_DEFAULTS]
    for piece in pieces:
        key = _first_word(piece)
        if not any(name in piece for name in (*names, _DEFAULTS)):
            for name in difflib.get_close_matches(key.lower(), names, 1, 0.8):
                text = f'is not an option. Write {name}'
                yield Fault(CMS_OPTIONS, quote(key), text, None)
