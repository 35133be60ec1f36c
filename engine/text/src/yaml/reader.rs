//! A deserializer over a document's value, which reads it as YAML means it and says where a fault is.

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Unexpected, Visitor,
    value::{MapAccessDeserializer, StrDeserializer},
};
use serde_json::Value;

use super::fault::Fault;

pub(super) fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    T::deserialize(Reader(value))
}

/// Reads a value as YAML means it: `name: 7` is text where text is wanted, and `state:` alone is an empty map.
struct Reader<'a>(&'a Value);

/// A value put in by `${NAME}` is text whatever it holds.
macro_rules! scalars_from_text {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            let scalar = self.0.as_str().and_then(|text| text.parse::<Value>().ok());
            Reader(scalar.as_ref().filter(|value| value.is_number() || value.is_boolean()).unwrap_or(self.0))
                .deserialize_any(visitor)
                .map_err(Fault::exact)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(entries) => visitor.visit_map(Entries { entries: entries.iter(), current: None }),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            _ => self.deserialize_any(visitor).map_err(Fault::exact),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_string(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let empty = Value::Array(Vec::new());
        Reader(if self.0.is_null() { &empty } else { self.0 }).deserialize_any(visitor).map_err(Fault::exact)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let empty = Value::Object(serde_json::Map::new());
        match self.0 {
            Value::Null => Reader(&empty).deserialize_any(visitor),
            Value::Array(_) => Err(<Fault as de::Error>::invalid_type(Unexpected::Seq, &visitor).exact()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor).map_err(Fault::exact)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::String(word) => visitor.visit_enum(StrDeserializer::new(word)),
            Value::Object(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries { entries: entries.iter(), current: None }))
            }
            Value::Object(_) => Err(<Fault as de::Error>::custom("expected exactly one key here").exact()),
            _ => self.deserialize_any(visitor),
        }
    }

    scalars_from_text! {
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    serde::forward_to_deserialize_any! { i8 i16 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.0
            .next()
            .map(|(index, item)| seed.deserialize(Reader(item)).map_err(|fault| fault.under(index)))
            .transpose()
    }
}

struct Entries<'a> {
    entries: serde_json::map::Iter<'a>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.current = self.entries.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        seed.deserialize(Reader(&key.as_str().into())).map(Some).map_err(|fault| fault.exact().under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let (key, value) = self.current.take().ok_or_else(|| <Fault as de::Error>::custom("a value has no key"))?;
        seed.deserialize(Reader(value)).map_err(|fault| fault.under(key))
    }
}
