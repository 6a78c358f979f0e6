#[cfg(test)]
mod tests {
    /// Stacked coupons can pass 100%, and then the shop pays the customer.
    #[test]
    fn total_is_never_negative() {
        assert_eq!(super::total(1000, 150), 0);
    }
}
