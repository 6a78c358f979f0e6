/// What a customer pays, in cents, after a discount in percent.
pub fn total(cents: i64, discount: i64) -> i64 {
    cents - cents * discount.clamp(0, 100) / 100
}
