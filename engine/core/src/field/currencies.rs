//! Currencies as people write them. Amounts are never converted, so one in another currency is not an answer.

use std::sync::LazyLock;

use regex::Regex;

/// Only whole units: `40 cents` and `5k` are other amounts than 40 and 5.
pub(super) const CURRENCY: &str = r"[\p{Sc}--[¢￠₥]]|(?:us|ca|au|nz|hk|nt|mx|[acrs])\$|(?:euro|dollar|franc|peso|rupee)s?|yen|yuan|kr\.?|rs\.?|zł|kč|lei|руб\.?|грн|円|元|원|aed|ars|aud|bdt|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|isk|jpy|kes|krw|kwd|kzt|mad|mxn|myr|ngn|nok|nzd|pen|php|pkr|pln|qar|rmb|ron|rsd|rub|sar|sek|sgd|thb|try|twd|uah|usd|vnd|zar";

/// The ways to write one currency. A code that is not here is written only as itself.
#[rustfmt::skip]
const SPELLINGS: [&str; 30] = [
    "usd us$ $ dollar", "cad ca$ c$ $ dollar", "aud au$ a$ $ dollar", "nzd nz$ $ dollar", "hkd hk$ $ dollar",
    "sgd s$ $ dollar", "twd nt$ $ dollar 元", "mxn mx$ $ peso", "ars $ peso", "clp $ peso", "cop $ peso", "php ₱ peso",
    "brl r$", "eur € euro", "gbp £", "chf franc", "jpy ¥ ￥ yen 円", "cny rmb ¥ ￥ yuan 元", "krw ₩ 원", "inr ₹ rs rupee",
    "pkr rs rupee", "sek kr", "nok kr", "dkk kr", "pln zł", "czk kč", "ron lei", "rub ₽ руб", "uah ₴ грн", "try ₺",
];

/// The currency that `label` names, if `typed` names one that cannot be it.
pub(super) fn other_than_typed<'a>(label: &'a str, typed: &str) -> Option<&'a str> {
    // In a label, `try` and `pen` are words, and only `TRY` and `PEN` are codes.
    let is_word = |it: &str| it.len() == 3 && it != "yen" && it.bytes().all(|byte| byte.is_ascii_lowercase());
    let wanted = Vec::from_iter(named_in(label).filter(|it| !is_word(&it.to_lowercase()) || *it == it.to_uppercase()));
    let fits = |given| wanted.iter().any(|wanted| can_be_same(wanted, given));
    wanted.first().copied().filter(|_| !named_in(typed).all(fits))
}

fn named_in(text: &str) -> impl Iterator<Item = &str> {
    static WHOLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i)^(?:{CURRENCY})$")).expect("a valid pattern"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{L}\p{Sc}]+").expect("a valid pattern"));
    WORD.find_iter(text).map(|word| word.as_str()).filter(|word| WHOLE.is_match(word))
}

fn can_be_same(one: &str, other: &str) -> bool {
    let singular = |it: &str| {
        let it = it.to_lowercase();
        it.strip_suffix('s').filter(|rest| rest.len() > 3).unwrap_or(&it).to_owned()
    };
    let both = [singular(one), singular(other)];
    both[0] == both[1] || SPELLINGS.iter().any(|ways| both.iter().all(|it| ways.split(' ').any(|way| way == it)))
}
