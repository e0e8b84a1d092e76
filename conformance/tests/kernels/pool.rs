//! What one case cannot show about a pool: its frequencies, and its state after a refusal.

macro_rules! pools {
    ($($name:ident: $library:ident;)*) => {$(
        mod $name {
            use $library::tensor_pool::{Philox, TensorPool};
            use $library::{AnyTensor, Limits, Nest, PoolOptions, PoolRandom};

            fn pool<R: PoolRandom>(size: usize, probability: f64, random: R) -> TensorPool<AnyTensor, R> {
                TensorPool::new(PoolOptions { size, probability }, random, Limits::DEFAULT).unwrap()
            }

            fn sample(step: u32) -> Nest<AnyTensor> {
                Nest::Leaf(vec![step].into())
            }

            fn step_of(sample: &Nest<AnyTensor>) -> u32 {
                let Nest::Leaf(tensor) = sample else { panic!("{sample:?}") };
                tensor.view::<u32>().unwrap().data()[0]
            }

            #[test]
            fn returns_and_evictions_have_the_specified_frequencies() {
                let (size, probability, steps) = (5, 0.3, 40_000);
                let mut pool = pool(size, probability, Philox::new([11, 12], [13, 14]));
                let ages: Vec<_> = (0..steps).map(|step| step - step_of(&pool.query(&sample(step)).unwrap())).collect();
                // Each call evicts an entry with chance 1 / size, so ages are geometric.
                let survives = 1.0 - 1.0 / size as f64;
                let chance = |age: u32| if age == 0 { 1.0 - probability } else { probability * survives.powi(age as i32 - 1) / size as f64 };
                for age in 0..15 {
                    let (seen, expected) = (ages.iter().filter(|&&it| it == age).count() as f64, chance(age) * f64::from(steps));
                    assert!((seen - expected).abs() < 4.0 * expected.sqrt(), "age {age}: {seen}, not {expected}");
                }
            }

            #[test]
            fn the_default_source_draws_below_the_length() {
                let mut random = Philox::new([1, 2], [1, 3]);
                assert!((1..50).all(|length| random.removal(length) < length));
            }

            #[test]
            fn a_refused_sample_leaves_the_pool_as_it_was() {
                let [mut disturbed, mut calm] = [(); 2].map(|()| pool(3, 0.5, Philox::new([1, 2], [1, 3])));
                for step in 0..50 {
                    assert_eq!(disturbed.query(&sample(step)), calm.query(&sample(step)));
                    let refusal = disturbed.query(&Nest::List(vec![sample(0)])).unwrap_err();
                    assert!(refusal.to_string().contains("list"), "{refusal}");
                    assert!(disturbed.query(&Nest::Leaf(vec![0.5].into())).is_err());
                }
            }

            #[test]
            fn the_random_source_is_the_callers_and_tensors_are_not_copied() {
                struct Fixed;

                impl PoolRandom for Fixed {
                    fn removal(&mut self, length: usize) -> usize {
                        length + 1
                    }

                    fn coin(&mut self) -> f32 {
                        0.25
                    }
                }

                let (mut pool, samples) = (pool(3, 0.5, Fixed), [0, 1, 2, 3].map(sample));
                let returned = samples.iter().map(|it| pool.query(it).unwrap()).last().unwrap();
                let (Nest::Leaf(returned), Nest::Leaf(stored)) = (&returned, &samples[1]) else { panic!() };
                assert!(std::ptr::eq(returned.as_bytes().unwrap(), stored.as_bytes().unwrap()));
            }
        }
    )*};
}

pools! {
    reference: jagcheck_reference;
    optimized: jagcheck_optimized;
}
