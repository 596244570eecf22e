//! Changes to an input's derived schema, for `#[schemars(transform = ..)]`.

use schemars::Schema;
use serde_json::Value as Json;

use crate::entry::Object;

/// The properties of an input's `schema`.
pub(super) fn properties_of(schema: &mut Schema) -> &mut Object {
    let properties = schema.ensure_object().entry("properties").or_insert(Object::new().into());
    properties.as_object_mut().expect("a schema's properties are an object")
}

/// Has `""` count as a value for every property. Elsewhere it leaves a property out, which for a
/// filter would widen what is changed.
pub(super) fn keep_empty_values(schema: &mut Schema) {
    for property in properties_of(schema).values_mut() {
        property["x-keeps-empty"] = Json::Bool(true);
    }
}
