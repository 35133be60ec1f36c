//! JSON to JavaScript and back, refusing what would be changed silently on the way.

use std::collections::HashSet;

use baton_text::{
    clean,
    json::{MAX_SAFE_INTEGER, whole},
};
use rquickjs::{
    Array, BigInt, Coerced, Ctx, Exception, Function, IntoJs, Object, Result, Type, Value, function::This,
    object::Property,
};
use serde_json::{Map, Number, Value as Json};

/// Deeper than any real data and within what serde_json reads back. It is how a cycle shows, too.
const MAX_DEPTH: usize = 100;
/// All that is read back from one job, counting each value as [`VALUE_BYTES`] and its text.
const MAX_BYTES: usize = 32 << 20;
const VALUE_BYTES: usize = 32;

/// Whole numbers that a double would round, such as long ids, become BigInts.
pub(super) fn to_js<'js>(ctx: &Ctx<'js>, value: &Json) -> Result<Value<'js>> {
    match value {
        Json::Null => Ok(Value::new_null(ctx.clone())),
        Json::Bool(value) => value.into_js(ctx),
        Json::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(number), _) if number > MAX_SAFE_INTEGER => BigInt::from_u64(ctx.clone(), number)?.into_js(ctx),
            (_, Some(number)) if number.unsigned_abs() > MAX_SAFE_INTEGER => {
                BigInt::from_i64(ctx.clone(), number)?.into_js(ctx)
            }
            _ => Ok(Value::new_number(ctx.clone(), number.as_f64().unwrap_or_default())),
        },
        Json::String(text) => text.as_str().into_js(ctx),
        Json::Array(items) => {
            let array = Array::new(ctx.clone())?;
            items.iter().enumerate().try_for_each(|(index, item)| array.set(index, to_js(ctx, item)?))?;
            Ok(array.into_value())
        }
        Json::Object(entries) => to_object(ctx, entries).map(Object::into_value),
    }
}

pub(super) fn to_object<'js>(ctx: &Ctx<'js>, entries: &Map<String, Json>) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    for (key, value) in entries {
        // Defined and not assigned, so that a key called `__proto__` is only a key.
        object.prop(key.as_str(), Property::from(to_js(ctx, value)?).writable().enumerable().configurable())?;
    }
    Ok(object)
}

/// A value as `String(value)` gives it, with U+FFFD for NUL and for lone surrogates.
pub(super) fn to_text(value: &Value<'_>) -> Result<String> {
    let Coerced(string): Coerced<rquickjs::String<'_>> = value.get()?;
    let text = string.to_string().or_else(|_| {
        let mend: Function<'_> = value.ctx().eval("text => text.toWellFormed()")?;
        mend.call((string,))
    });
    text.map(clean)
}

/// The state that a script left in `bb`, having been `given` another.
pub(super) fn read_state(bb: &Object<'_>, given: &Map<String, Json>) -> Result<Map<String, Json>> {
    let mut reader = Reader::default();
    given.values().for_each(|value| reader.note_long_floats(value));
    reader.read_entries(bb, 0)
}

/// Reads values out of JavaScript.
#[derive(Default)]
struct Reader {
    /// The state key being read, for messages.
    key: String,
    bytes: usize,
    /// The bits of the floats beyond 2^53 that the state held already, and so are not ids that the script rounded.
    long_floats: HashSet<u64>,
}

impl Reader {
    fn note_long_floats(&mut self, value: &Json) {
        match value {
            Json::Number(number) if number.is_f64() => {
                let long = number.as_f64().filter(|number| number.abs() > MAX_SAFE_INTEGER as f64);
                self.long_floats.extend(long.map(f64::to_bits));
            }
            Json::Array(items) => items.iter().for_each(|item| self.note_long_floats(item)),
            Json::Object(entries) => entries.values().for_each(|value| self.note_long_floats(value)),
            _ => {}
        }
    }

    fn refuse<T>(&self, ctx: &Ctx<'_>, reason: &str) -> Result<T> {
        Err(Exception::throw_type(ctx, &format!("bb.{} {reason}", self.key)))
    }

    fn read_entries<'js>(&mut self, object: &Object<'js>, depth: usize) -> Result<Map<String, Json>> {
        let mut entries = Map::new();
        for property in object.props::<rquickjs::String<'js>, Value<'js>>() {
            let (key, value) = property?;
            let key = to_text(key.as_value())?;
            self.bytes += key.len();
            if depth == 0 {
                self.key = baton_text::shorten(&key, 64);
            }
            if !value.is_undefined() {
                entries.insert(key, self.read(&value, depth + 1)?);
            }
        }
        Ok(entries)
    }

    fn read<'js>(&mut self, value: &Value<'js>, depth: usize) -> Result<Json> {
        let ctx = value.ctx();
        self.bytes += VALUE_BYTES;
        if depth > MAX_DEPTH {
            return self.refuse(ctx, &format!("contains itself, or is nested more than {MAX_DEPTH} deep"));
        }
        let json = match value.type_of() {
            Type::Undefined | Type::Null | Type::Uninitialized => Json::Null,
            Type::Bool => value.get::<bool>()?.into(),
            Type::Int | Type::Float => self.read_number(ctx, value.get()?)?,
            Type::BigInt => match to_text(value)?.parse().ok().and_then(Number::from_i128) {
                Some(number) => number.into(),
                None => return self.refuse(ctx, "holds a BigInt of more than 64 bits; store it as a string"),
            },
            Type::String | Type::Exception => {
                let text = to_text(value)?;
                self.bytes += text.len();
                text.into()
            }
            Type::Array => {
                let array: Object<'js> = value.get()?;
                let length: u32 = array.get("length")?;
                (0..length).map(|index| self.read(&array.get(index)?, depth + 1)).collect::<Result<_>>()?
            }
            Type::Object | Type::Proxy => self.read_object(&value.get()?, depth)?,
            other => return self.refuse(ctx, &format!("holds a {other}, which state cannot store")),
        };
        if self.bytes > MAX_BYTES {
            return self.refuse(ctx, &format!("makes the state larger than {} MiB", MAX_BYTES >> 20));
        }
        Ok(json)
    }

    fn read_number(&self, ctx: &Ctx<'_>, number: f64) -> Result<Json> {
        if number.is_nan() {
            self.refuse(ctx, "holds NaN; was a key unset, or a text not a number?")
        } else if number.is_infinite() {
            self.refuse(ctx, "holds Infinity; was something divided by zero?")
        } else if number.abs() <= MAX_SAFE_INTEGER as f64 {
            Ok(whole(number).map_or(number.into(), Json::from))
        } else if number.abs() < u64::MAX as f64 && !self.long_floats.contains(&number.to_bits()) {
            self.refuse(ctx, "holds a number too long to keep its digits; use a string or a BigInt")
        } else {
            Ok(number.into())
        }
    }

    fn read_object<'js>(&mut self, object: &Object<'js>, depth: usize) -> Result<Json> {
        let ctx = object.ctx();
        if let Some(to_json) = object.get::<_, Value<'js>>("toJSON")?.as_function() {
            return match self.read(&to_json.call((This(object.clone()),))?, depth + 1)? {
                Json::Null if class_of(object)? == "Date" => self.refuse(ctx, "holds an invalid Date"),
                json => Ok(json),
            };
        }
        // What these hold is in no property, so they would be stored as `{}`.
        match class_of(object)?.as_str() {
            "Object" => self.read_entries(object, depth).map(Json::from),
            "Map" | "Set" => self.refuse(ctx, "holds a Map or a Set; use `[...set]` or `Object.fromEntries(map)`"),
            class => self.refuse(ctx, &format!("holds a {class}; store text, a number, an array or a plain object")),
        }
    }
}

/// `Object` for plain objects and a script's own classes, else the name of the built-in class.
fn class_of<'js>(object: &Object<'js>) -> Result<String> {
    let plain = Object::new(object.ctx().clone())?;
    if object.type_of() == Type::Object && object.get_prototype() == plain.get_prototype() {
        return Ok("Object".to_owned());
    }
    let to_string: Function<'js> = plain.get("toString")?;
    let tag: String = to_string.call((This(object.clone()),))?;
    Ok(tag.trim_start_matches("[object ").trim_end_matches(']').to_owned())
}
