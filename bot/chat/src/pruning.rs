//! Keeping a map of chats or accounts as small as the set of those that are in use.

use std::{collections::HashMap, hash::Hash};

/// Call it before inserting `key`. If the map would have to grow, the entries that are not in use go first.
pub fn make_room<K: Eq + Hash, V>(map: &mut HashMap<K, V>, key: &K, is_in_use: impl Fn(&V) -> bool) {
    if map.len() == map.capacity() && !map.contains_key(key) {
        map.retain(|_, value| is_in_use(value));
        map.reserve(map.len());
    }
}
