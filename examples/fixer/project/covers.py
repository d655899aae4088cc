TITLES = ["Dom Casmurro", "Middlemarch"]
