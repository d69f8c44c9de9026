//go:build e2e && !full

package exec_test

const floodRounds = 3
