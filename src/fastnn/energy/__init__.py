"""Networks that descend an energy: Hopfield memory, Boltzmann machines and annealing."""
