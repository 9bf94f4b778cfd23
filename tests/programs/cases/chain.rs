// chain::main;chain::work::outer;chain::work::leaf
mod work {
    #[inline(never)]
    fn leaf(rounds: u64) -> u64 {
        (0..rounds).fold(1, |value: u64, i| value.wrapping_mul(value) ^ i)
    }

    #[inline(never)]
    pub fn outer(rounds: u64) -> u64 {
        leaf(rounds) + 1
    }
}

fn main() {
    println!("{}", work::outer(60_000_000 * std::env::args().count() as u64));
}
