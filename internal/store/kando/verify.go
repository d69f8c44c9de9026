package kando

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/davit/davit/internal/store/crypt"
	"github.com/davit/davit/internal/store/location"
	"github.com/davit/davit/internal/store/receipt"
	"github.com/davit/davit/pkg/output"
)

// verifyCommand is what the function VerifyObjects runs. It outputs a verdict and a message,
// and fails only if it cannot tell.
func verifyCommand(at *place) *cobra.Command {
	return &cobra.Command{
		Use: "verify OBJECT...", Short: "Compare objects, each given as JSON, with what was stored", Hidden: true,
		Args: cobra.MinimumNArgs(1),
		RunE: tellingFault(at.verify),
	}
}

func (p *place) verify(cmd *cobra.Command, args []string) error {
	objects := make([]location.Expected, len(args))
	for i, text := range args {
		err := json.Unmarshal([]byte(text), &objects[i])
		if err != nil {
			return fmt.Errorf("argument %d is no object's description: %w", i+1, err)
		}
	}
	// Opening it as for a change refuses a local folder without its volume, where all would seem lost.
	p.path = objects[0].Path
	store, err := p.open(cmd, changing, location.Options{})
	if err != nil {
		return err
	}
	keys, err := readKeys(crypt.KeyVariable)
	if err != nil {
		return err
	}
	found, err := location.Verify(cmd.Context(), store, keys, objects)
	if errors.Is(err, crypt.ErrWrongKey) {
		return receipt.WrongKey.Errorf("%w", err)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		output.Print(cmd.OutOrStdout(), "message", found.Message),
		output.Print(cmd.OutOrStdout(), "verdict", string(found.Verdict)),
	)
}
