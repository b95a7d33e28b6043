package main

// mix has nested loops, shadowing, and constants in places where no encoding takes them.
func mix(id uint32, out, in []uint32, rounds uint32) {
	hash := in[id] ^ 0x9e3779b9
	i := id & 3
	for i < rounds&7 {
		j := uint32(0)
		for j <= i {
			hash := hash*0x01000193 - in[(id+j)&31]
			out[id] += 1000 - hash>>(j&7)
			j++
		}
		if hash >= 0x80000000 { //nolint:gocritic // minicc has no switch
			hash = 77777 * (hash << 3)
		} else if i != 2 {
			hash--
		} else {
			out[id] = 123456
		}
		i++
	}
	out[id] ^= hash
}
