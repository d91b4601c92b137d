"""Read all of Placement from its tables: the API takes a call for each."""

import dataclasses

_FIELDS = (
    'total',
    'reserved',
    'min_unit',
    'max_unit',
    'step_size',
    'allocation_ratio',
)


@dataclasses.dataclass
class Provider:
    uuid: str
    generation: int
    # Both are names.
    parent: str | None
    root: str
    traits: set = dataclasses.field(default_factory=set)
    inventories: dict = dataclasses.field(default_factory=dict)
    # By consumer and class.
    allocations: dict = dataclasses.field(default_factory=dict)

    def used(self):
        used = {}
        for (_, resource_class), amount in self.allocations.items():
            used[resource_class] = used.get(resource_class, 0) + amount
        return used


def read_providers(engine):
    with engine.begin() as connection:
        select = connection.exec_driver_sql
        # One view of all the tables. On SQLite that takes saying so.
        if engine.dialect.name == 'sqlite':
            select('BEGIN')
        rows = select(
            'SELECT id, name, uuid, generation, parent_provider_id, '
            'root_provider_id FROM resource_providers'
        ).all()
        names = {row[0]: row[1] for row in rows}
        found = {
            key: Provider(uuid, generation, names.get(parent), names.get(root))
            for key, _, uuid, generation, parent, root in rows
        }
        for key, trait in select(
            'SELECT resource_provider_id, name FROM resource_provider_traits '
            'JOIN traits ON traits.id = trait_id'
        ):
            found[key].traits.add(trait)
        classes = 'JOIN resource_classes c ON c.id = resource_class_id'
        for key, name, *values in select(
            f'SELECT resource_provider_id, name, {", ".join(_FIELDS)} '
            f'FROM inventories {classes}'
        ):
            found[key].inventories[name] = dict(
                zip(_FIELDS, values, strict=True)
            )
        for key, consumer, name, amount in select(
            'SELECT resource_provider_id, consumer_id, name, used '
            f'FROM allocations {classes}'
        ):
            found[key].allocations[consumer, name] = amount
    return {names[key]: provider for key, provider in found.items()}
