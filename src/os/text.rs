//! Text as editors and shells save it.

use anyhow::Result;

use crate::model::problem::problem;

/// Reads UTF-8, or UTF-16 with a byte-order mark as PowerShell writes it. The mark is dropped.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let utf16 = |body: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = body.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty())
    };
    let text = match bytes {
        [0xFF, 0xFE, body @ ..] => utf16(body, u16::from_le_bytes),
        [0xFE, 0xFF, body @ ..] => utf16(body, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, body @ ..] | body => String::from_utf8(body.to_vec()).ok(),
    };
    // ASCII saved as UTF-16 without a mark is valid UTF-8, with a zero in every other byte.
    let unmarked_utf16 = |text: &String| text.bytes().take(2).any(|byte| byte == 0);
    text.filter(|text| !unmarked_utf16(text))
        .ok_or_else(|| problem(format!("{name} is not UTF-8 text"), "save it as UTF-8"))
}

/// Decodes a program's output, in which a stray byte is no reason to give up.
pub fn decode_lossily(bytes: &[u8]) -> String {
    let unmarked = match bytes {
        [first, 0, ..] if *first != 0 => decode(&[&[0xFF, 0xFE], bytes].concat(), "").ok(),
        _ => None,
    };
    let text = unmarked.or_else(|| decode(bytes, "").ok());
    text.unwrap_or_else(|| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Quotes `word` for a shell, if it needs that. Unlike `shlex`, it leaves `=`, `,` and non-ASCII letters bare.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Gives `new` the line endings of `old`.
pub fn with_line_ends_of(old: &str, new: &str) -> String {
    let new = new.replace("\r\n", "\n");
    if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn each_marked_encoding_gives_the_same_text() {
        for bytes in [
            &b"a\xC3\xA9"[..],
            b"\xEF\xBB\xBFa\xC3\xA9",
            b"\xFF\xFEa\0\xE9\0",
            b"\xFE\xFF\0a\0\xE9",
        ] {
            assert_eq!(decode(bytes, "f").unwrap(), "aé");
        }
        assert!(decode(b"a\xE9", "f").is_err() && decode(b"a\0b\0", "f").is_err());
    }
}
