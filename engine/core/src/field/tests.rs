use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::pipeline::{Pipeline, Source};

fn typed(field: &Field, text: &str) -> Result<Value, String> {
    field.accept(&Entry::Text(text.into())).map_err(|fault| fault.message)
}

fn field(kind: Kind) -> Field {
    Field::plain("It", kind, Value::Null)
}

#[test]
fn a_number_with_one_meaning_is_read() {
    for (expected, texts) in [
        (json!(12.5), &["12,50", "12.5", "12,5 €", "€12.50", "12٫5", "１２．５", "12.5000", "12,50zł"][..]),
        (json!(1000.5), &["1,000.50", "1.000,50", "1 000,5", "1’000.50", "1\u{202F}000,50", "١٬٠٠٠٫٥", "R$ 1.000,50"]),
        (json!(1000), &["1 000", "1\u{A0}000", "1'000", "1,000.00", "1.000,-", "1e3", "١٬٠٠٠"]),
        (json!(40), &["$40", "40 EUR", "usd 40", "40 euros", "US$40", "40.", "40!", "+40", "040", "Rs. 40", "40円"]),
        (json!(42), &["٤٢", "۴۲", "४२", "４２", "\u{200F}42\u{200E}", "𝟜𝟚"]),
        (json!(-5), &["-5", "−5", "-$5", "$-5"]),
        (json!(1234567), &["1,234,567", "1.234.567", "12,34,567"]),
        (json!(0.125), &["0.125", "0,125", ".125", ",125"]),
        (json!(1234.567), &["1234.567", "1234,567", "1 234,567", "1,234.567"]),
        (json!(1497549923779084388u64), &["1497549923779084388", "1,497,549,923,779,084,388"]),
    ] {
        texts.iter().for_each(|text| assert_eq!(typed(&field(Kind::Number), text).as_ref(), Ok(&expected), "{text}"));
    }
}

#[test]
fn an_amount_in_another_currency_than_the_labels_is_refused() {
    for (label, taken, refused) in [
        ("Amount (USD)", "40|$40|US$40|40 usd|40 dollars", "€40|40 CAD|40 yen|40円|R$40"),
        ("Refund in euros", "40|40€|EUR 40|40 Euro.", "$40|40 kr.|40 try"),
        ("Price, $", "$40|40 CAD|40 pesos", "£40|Rs. 40"),
        ("Amount to try", "40|€40", ""),
    ] {
        let field = Field { label: label.into(), ..field(Kind::Number) };
        taken.split('|').for_each(|text| assert_eq!(typed(&field, text), Ok(json!(40)), "{label}: {text}"));
        for text in refused.split_terminator('|') {
            assert!(typed(&field, text).is_err_and(|it| it.contains("must be in ")), "{label}: {text}");
        }
    }
}

#[test]
fn anything_else_is_refused() {
    let texts = "5k|5 M|40 cents|40¢|40%|(40)|12 50|1,2,3|1.2.3|1,00.5|10-20|10²|½|1/2|--5|-$-5|NaN|inf|0x10|$|.|31.12.2030|12\n345";
    for text in texts.split('|') {
        assert!(typed(&field(Kind::Number), text).is_err_and(|it| it.contains("must be a number")), "{text}");
    }
    for text in ["123456789012345678901", "1e20", "12345678901234567.5"] {
        assert!(typed(&field(Kind::Number), text).is_err_and(|it| it.contains("too many digits")), "{text}");
    }
}

#[test]
fn a_list_is_typed_with_commas_or_a_line_for_each_item() {
    let list = |text| typed(&field(Kind::List), text);
    assert_eq!(list("a, b c,"), Ok(json!(["a", "b c"])));
    assert_eq!(list("Paris, Texas\r\n\r\n1,000\r\n"), Ok(json!(["Paris, Texas", "1,000"])));
    assert_eq!(list("7, 007, 1.10"), Ok(json!([7, "007", "1.10"])));
    assert_eq!(list(r#"[1, "a"]"#), Ok(json!([1, "a"])));
    assert!(list("1,000").is_err_and(|it| it.contains("two ways")) && list("[a, b]").is_err());
}

#[test]
fn two_meanings_are_asked_about() {
    for (kind, text, advice) in [
        (Kind::Number, "2.500", "2.5 or 2500"),
        (Kind::Number, "$1,000", "1 or 1000"),
        (Kind::Number, "2,125", "2.1250 or 2125"),
        (Kind::Integer, "3.000", "3 or 3000"),
        (Kind::Any, "3.000", "3 or 3000"),
    ] {
        assert!(typed(&field(kind), text).is_err_and(|it| it.contains(advice)), "{text}");
    }
    assert_eq!(typed(&field(Kind::Integer), "2.500"), Ok(json!(2500)));
    assert_eq!(typed(&field(Kind::Integer), "2,5"), Err("It must be a whole number.".into()));
}

#[test]
fn what_baton_wrote_itself_has_one_meaning() {
    assert_eq!(typed(&Field { value: json!(2.125), ..field(Kind::Number) }, "2.125"), Ok(json!(2.125)));
    let sizes = Field { options: Some(vec![json!(2.125), json!(1.5), json!(2125)]), ..field(Kind::Number) };
    assert_eq!([typed(&sizes, "2.125"), typed(&sizes, "1.500")], [Ok(json!(2.125)), Ok(json!(1.5))]);
    assert!(typed(&sizes, "2,125").is_err());
    assert_eq!(Kind::Number.parse("2.500"), Ok(json!(2.5)));
}

#[test]
fn options_and_booleans_are_read_through_case_and_punctuation() {
    let options = json!(["Yes", "Café au lait", "C", "C++", "mb", "MB", "Don't know", "Why?"]).as_array().cloned();
    let choice = Field { options: options.clone(), ..field(Kind::String) };
    for (text, expected) in [
        ("yes.", "Yes"),
        ("“YES!”", "Yes"),
        ("cafe\u{301}  au lait", "Café au lait"),
        ("c++", "C++"),
        ("MB", "MB"),
        ("don’t know…", "Don't know"),
        ("why", "Why?"),
    ] {
        assert_eq!(typed(&choice, text), Ok(json!(expected)));
    }
    assert!(["Mb", "Yes?", "yes, but"].iter().all(|text| typed(&choice, text).is_err()));
    let cities = Field { options: json!(["Paris, Texas", "Rome"]).as_array().cloned(), ..field(Kind::List) };
    assert_eq!(typed(&cities, "paris, texas\nrome"), Ok(json!(["Paris, Texas", "Rome"])));
    assert_eq!(typed(&Field { options, ..field(Kind::List) }, "c, yes."), Ok(json!(["C", "Yes"])));

    let answers =
        ["Yes.", "ＹＥＳ", "Sí!", "No!", "nope", "yes?", "no idea"].map(|it| typed(&field(Kind::Boolean), it).ok());
    assert_eq!(json!(answers), json!([true, true, true, false, false, null, null]));
}

#[test]
fn bounds_are_compared_digit_for_digit() {
    let bounded = Field { min: Some(0.1), max: Some(9007199254740992.0), ..field(Kind::Number) };
    let fits = ["0.1", "0.09999", "9007199254740992", "9007199254740993"].map(|text| typed(&bounded, text).is_ok());
    assert_eq!(fits, [true, false, true, false]);
}

#[test]
fn a_stored_pipeline_loads_though_its_default_breaks_a_rule() {
    let text = "inputs: { amount: { type: number, default: 0, min: 1 } }\nnodes: [{ name: a, type: initial, transition: END }]";
    assert!(Pipeline::from_stored(Source { file: "old.yaml".into(), text: text.into() }).is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_amount_in_any_notation_is_read_rightly_or_asked_about(
        groups in "[1-9][0-9]{0,2}(_[0-9]{3}){0,2}",
        fraction in "(:[0-9]{1,4})?",
        marks in prop::sample::select(&[(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ","), ("", ".")][..]),
    ) {
        let write = |(separator, point)| format!("{groups}{fraction}").replace('_', separator).replace(':', point);
        let meant = Number::parse(&write(("", "."))).unwrap();
        prop_assert!(numbers::readings(&write(marks)).contains(&meant));
        prop_assert_eq!(typed(&field(Kind::Number), &numbers::unmistakable(&meant)), Ok(meant.to_json()));
    }

    #[test]
    fn any_text_gives_a_value_or_a_fault(text in r"[-+0-9.,' $e٫٬４]{0,12}|\PC{0,4}") {
        let read = typed(&field(Kind::Number), &text);
        prop_assert!(read.is_err() || read.is_ok_and(|value| value.is_number() || text.trim().is_empty()));
    }
}
