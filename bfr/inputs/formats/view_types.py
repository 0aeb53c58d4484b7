"""Arrow's view types, in which some programs save text and bytes, and which few of Arrow's functions take."""

import pyarrow as pa


def without_views(table: pa.Table) -> pa.Table:
    """The same rows, with ordinary text and bytes."""
    schema = pa.schema(map(_ordinary, table.schema), table.schema.metadata)
    return table if schema == table.schema else table.cast(schema)


def _ordinary(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_ordinary, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_ordinary(kind.value_field)))
    if pa.types.is_large_list(kind):
        return field.with_type(pa.large_list(_ordinary(kind.value_field)))
    if pa.types.is_string_view(kind):
        return field.with_type(pa.string())
    return field.with_type(pa.binary()) if pa.types.is_binary_view(kind) else field
