"""TensorFlow, and the tensor pool of TF-GAN."""
