//! For types that JSON holds as one string, such as ids and periods.

/// Implements `JsonSchema` for a type whose JSON is a string.
#[macro_export]
macro_rules! schema_of_text {
    ($name:ty) => {
        impl ::schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut ::schemars::SchemaGenerator) -> ::schemars::Schema {
                ::schemars::json_schema!({ "type": "string" })
            }
        }
    };
}

/// Implements `Deserialize` and `JsonSchema` for a type that is read from a string by its `FromStr`.
#[macro_export]
macro_rules! deserialize_from_text {
    ($name:ty) => {
        $crate::schema_of_text!($name);

        impl<'de> ::serde::Deserialize<'de> for $name {
            fn deserialize<D: ::serde::Deserializer<'de>>(
                from: D,
            ) -> ::std::result::Result<Self, D::Error> {
                let text = <String as ::serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(::serde::de::Error::custom)
            }
        }
    };
}
