//! The byte encoding of the protocol's messages.
//!
//! A number is eight bytes, most significant first. Bytes, text and lists start with their length. A struct
//! is its fields in order, and an enum is the name of its variant followed by that variant's fields.

use std::io;
use std::time::Duration;

pub trait Encoded: Sized {
    fn encode(&self, output: &mut Vec<u8>);

    /// Takes a value from the start of `input`. Returns `None` if it is truncated or invalid.
    fn decode(input: &mut &[u8]) -> Option<Self>;
}

/// Encodes a message as a frame, which is its length followed by its bytes.
pub fn to_frame(message: &impl Encoded) -> Vec<u8> {
    let mut frame = vec![0; 8];
    message.encode(&mut frame);
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_be_bytes());
    frame
}

/// Takes the first frame out of `buffer` and decodes it. Returns `None` until all of it has arrived.
pub fn take_frame<T: Encoded>(buffer: &mut Vec<u8>) -> io::Result<Option<T>> {
    let mut body = match take_bytes(&mut &buffer[..]) {
        Some(body) => body,
        None => return Ok(None),
    };
    let frame_length = 8 + body.len();
    let message = T::decode(&mut body).filter(|_| body.is_empty());
    buffer.drain(..frame_length);
    message.map(Some).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::decode(input)?;
    let bytes = input.get(..length)?;
    *input = &input[length..];
    Some(bytes)
}

impl Encoded for u64 {
    fn encode(&self, output: &mut Vec<u8>) {
        output.extend_from_slice(&self.to_be_bytes());
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        let bytes = input.get(..8)?.try_into().ok()?;
        *input = &input[8..];
        Some(Self::from_be_bytes(bytes))
    }
}

/// Bytes are copied whole, since a loop over them would be slow in a program that is not optimised.
impl Encoded for Vec<u8> {
    fn encode(&self, output: &mut Vec<u8>) {
        self.len().encode(output);
        output.extend_from_slice(self);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        take_bytes(input).map(<[u8]>::to_vec)
    }
}

impl<T: Encoded> Encoded for Vec<T> {
    fn encode(&self, output: &mut Vec<u8>) {
        self.len().encode(output);
        self.iter().for_each(|item| item.encode(output));
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        (0..usize::decode(input)?).map(|_| T::decode(input)).collect()
    }
}

impl<A: Encoded, B: Encoded> Encoded for (A, B) {
    fn encode(&self, output: &mut Vec<u8>) {
        self.0.encode(output);
        self.1.encode(output);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some((A::decode(input)?, B::decode(input)?))
    }
}

/// Encodes a type by converting it to and from another.
macro_rules! encoded_as {
    ($type:ty, $other:ty, $to:expr, $from:expr) => {
        impl Encoded for $type {
            fn encode(&self, output: &mut Vec<u8>) {
                let to: fn(&$type) -> $other = $to;
                to(self).encode(output);
            }

            fn decode(input: &mut &[u8]) -> Option<Self> {
                <$other>::decode(input).and_then($from)
            }
        }
    };
}

encoded_as!(bool, u64, |flag| (*flag).into(), |number| Some(number != 0));
encoded_as!(u16, u64, |port| (*port).into(), |number| number.try_into().ok());
encoded_as!(i32, u64, |code| *code as u64, |number| (number as i64).try_into().ok());
encoded_as!(usize, u64, |count| *count as u64, |number| number.try_into().ok());
encoded_as!(String, Vec<u8>, |text| text.clone().into(), |bytes| String::from_utf8(bytes).ok());
encoded_as!(Duration, u64, |time| time.as_micros().try_into().unwrap_or(u64::MAX), |micros| {
    Some(Duration::from_micros(micros))
});

/// Defines structs and implements [`Encoded`] for them.
macro_rules! encoded_structs {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl Encoded for $name {
            fn encode(&self, output: &mut Vec<u8>) {
                $(self.$field.encode(output);)*
            }

            fn decode(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Encoded::decode(input)?,)* })
            }
        }
    )*};
}

/// Defines enums and implements [`Encoded`] for them. A variant holds nothing, one value or named fields.
macro_rules! encoded_enums {
    // A repetition must mention one of its variables, so the name for a variant's value carries the type.
    (@bind $binding:ident $type:ty) => { $binding };
    ($($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $(($value:ty))? $({ $($field:ident: $type:ty),* })?,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant $(($value))? $({ $($field: $type),* })?,)* }

        impl Encoded for $name {
            fn encode(&self, output: &mut Vec<u8>) {
                match self {$(
                    Self::$variant $((encoded_enums!(@bind value $value)))? $({ $($field),* })? => {
                        stringify!($variant).to_owned().encode(output);
                        $(<$value>::encode(value, output);)?
                        $($($field.encode(output);)*)?
                    }
                )*}
            }

            fn decode(input: &mut &[u8]) -> Option<Self> {
                match String::decode(input)?.as_str() {
                    $(stringify!($variant) => Some(Self::$variant
                        $((<$value>::decode(input)?))?
                        $({ $($field: Encoded::decode(input)?),* })?
                    ),)*
                    _ => None,
                }
            }
        }
    )*};
}
