// Package config holds the settings that can change while the operator runs.
package config

import "time"

// Settings are the operator's live settings.
type Settings struct {
	LogLevel            string
	MaxConcurrentPhases int
	PhaseTimeout        time.Duration
	PodStartTimeout     time.Duration
	FinishedSetTTL      *time.Duration
	KandoImage          string
	ToolsImage          string
}

// Snapshot is one immutable set of settings.
type Snapshot struct {
	Settings
}
