"""Everything that touches the network: requests and their limits, the address guard, robots.txt."""
