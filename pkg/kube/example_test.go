package kube_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/client-go/rest"

	"github.com/davit/davit/pkg/format"
	"github.com/davit/davit/pkg/kube"
)

// cluster stands for the configuration of a real one, as from rest.InClusterConfig.
func cluster() (config *rest.Config, stop func()) {
	server := (&apiServer{run: func(p process) string {
		fmt.Fprint(p.stdout, "one\ntwo\n")
		return exitStatus(0)
	}}).start()
	return &rest.Config{Host: server.URL}, server.Close
}

// With Format, each line becomes a JSON log entry.
func ExampleExecOutput_buffer() {
	config, stop := cluster()
	defer stop()

	var log bytes.Buffer
	err := kube.ExecOutput(context.Background(), config, kube.ExecOptions{
		Namespace: "default", Pod: "timer", Container: "app",
		Command: []string{"sh", "-c", "echo one; echo two"},
		Format:  &format.Options{},
	}, &log, &log)
	if exit, ok := errors.AsType[*kube.ExitError](err); ok {
		fmt.Println("exit code", exit.Code, exit.LastLines)
	} else if err != nil {
		fmt.Println(err)
	}
	for entry := range bytes.Lines(log.Bytes()) {
		_, afterTime, _ := bytes.Cut(entry, []byte(","))
		fmt.Printf("%s", afterTime)
	}
	// Output:
	// "Container":"app","Pod":"timer","level":"info","msg":"action update","Out":"one"}
	// "Container":"app","Pod":"timer","level":"info","msg":"action update","Out":"two"}
}

// A pipe gives each line while the command still runs.
func ExampleExecOutput_pipe() {
	config, stop := cluster()
	defer stop()

	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(kube.ExecOutput(context.Background(), config, kube.ExecOptions{
			Namespace: "default", Pod: "timer", Command: []string{"sh", "-c", "echo one; echo two"},
		}, writer, nil))
	}()

	lines := bufio.NewScanner(reader)
	for lines.Scan() {
		fmt.Println(lines.Text())
	}
	fmt.Println("error:", lines.Err())
	// Output:
	// one
	// two
	// error: <nil>
}
