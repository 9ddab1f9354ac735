"""Each rule, called directly on small made-up facts. `made_up` builds them."""
