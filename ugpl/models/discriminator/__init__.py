"""NS-GAN's discriminator trains as the saliency network's adversary, and weighs its labels."""
