// Containers, generics and allocation, on two threads.
mod shop {
    use std::collections::HashMap;

    pub struct Book {
        pub prices: Vec<u32>,
    }

    impl Book {
        #[inline(never)]
        pub fn rank(&mut self) -> u32 {
            self.prices.sort(); // line: sort
            self.prices[0]
        }
    }

    #[inline(never)]
    pub fn trade() {
        for round in 0..600u32 {
            let prices = (0..20000u32).map(|i| (i ^ round).wrapping_mul(2654435761).rotate_left(i)).collect();
            let mut book = Book { prices };
            let names: HashMap<String, u32> = book.prices[..1000].iter().map(|p| (p.to_string(), *p)).collect();
            // Keeps both from being optimised away; Debian 12's rustc has no black_box.
            unsafe { std::ptr::read_volatile(&(book.rank(), &names)) };
        }
    }
}

fn main() {
    let other = std::thread::spawn(shop::trade);
    shop::trade();
    other.join().unwrap();
}
