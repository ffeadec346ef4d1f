//! The config's JSON Schema, generated from its types.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{Config, LogLevel, Pattern, Size};
use crate::catalogue::codes::{self, Code};
use crate::catalogue::{self, Group};

/// The schema of a config file, for editors.
pub fn schema() -> serde_json::Value {
    let allow_comment_keys = RecursiveTransform(|schema: &mut Schema| {
        let is_env = schema.get("additionalProperties") == Some(&json!({"type": "string"}));
        if schema.get("additionalProperties").is_some() && !is_env {
            schema.insert(
                "patternProperties".into(),
                json!({"^[_$]|[Cc]omment": true}),
            );
        }
    });
    let generator = SchemaSettings::draft07()
        .with_transform(allow_comment_keys)
        .into_generator();
    generator.into_root_schema_for::<Config>().to_value()
}

/// One pattern, or a list of them.
pub(super) struct Patterns;

macro_rules! schemas {
    ($($kind:ident($generator:pat) => $schema:expr;)*) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

schemas! {
    Patterns(generator) => {
        let one = generator.subschema_for::<Pattern>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    };
    Pattern(_) => {
        let groups = Group::all().map(|group| group.name());
        let names = groups.chain(catalogue::functions().map(|function| function.name));
        let others = "[*?]|^(runtime|driver):|^(__)?cu";
        json_schema!({"anyOf": [{"enum": distinct(names)}, {"type": "string", "pattern": others}]})
    };
    Code(_) => {
        json_schema!({"anyOf": [{"enum": distinct(codes::names())}, {"type": "integer", "minimum": 0}]})
    };
    Size(_) => json_schema!({
        "anyOf": [
            {"type": "integer", "minimum": 0},
            {"type": "string", "pattern": "^[0-9][0-9_. ]*([kKmMgGtT][iI]?)?[bB]?$"},
        ],
    });
    LogLevel(_) => json_schema!({
        "anyOf": [
            {"enum": LogLevel::LEVELS.map(|(name, _)| name)},
            {"type": "integer", "minimum": 0, "maximum": 6},
        ],
    });
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> std::collections::BTreeSet<&'a str> {
    names.collect()
}
