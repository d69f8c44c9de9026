package kube_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gorilla/websocket"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

type process struct {
	request        *http.Request
	stdin          io.Reader
	stdout, stderr io.Writer
}

// apiServer serves exec over both protocols.
type apiServer struct {
	// forbidden lists the methods that RBAC denies: GET is WebSocket, POST is SPDY.
	forbidden string
	// run returns the status to send, if any.
	run func(process) string
}

func exitStatus(code int) string {
	if code == 0 {
		return `{"status":"Success"}`
	}
	return fmt.Sprintf(`{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"%d"}]}}`, code)
}

func (a *apiServer) start() *httptest.Server { return httptest.NewServer(a) }

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.Contains(a.forbidden, r.Method):
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":"no exec for you"}`)
	case r.Method == http.MethodGet:
		a.serveWebSocket(w, r)
	default:
		a.serveSPDY(w, r)
	}
}

type channel struct {
	socket *websocket.Conn
	id     byte
}

func (c channel) Write(p []byte) (int, error) {
	return len(p), c.socket.WriteMessage(websocket.BinaryMessage, append([]byte{c.id}, p...))
}

func (a *apiServer) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := (&websocket.Upgrader{Subprotocols: []string{"v5.channel.k8s.io", "v4.channel.k8s.io"}}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	status := a.run(process{request: r, stdout: channel{socket, 1}, stderr: channel{socket, 2}})
	if status == "" && socket.Subprotocol() == "v5.channel.k8s.io" {
		// As the API server does when it loses the kubelet.
		status = exitStatus(0)
	}
	fmt.Fprint(channel{socket, 3}, status)
	_ = socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
}

func (a *apiServer) serveSPDY(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io"}); err != nil {
		return
	}
	created := make(chan httpstream.Stream)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			created <- stream
		}()
		return nil
	})
	defer conn.Close()
	streams := map[string]httpstream.Stream{}
	for range 3 + len(r.URL.Query()["stdin"]) {
		stream := <-created
		streams[stream.Headers().Get("streamType")] = stream
	}
	fmt.Fprint(streams["error"], a.run(process{r, streams["stdin"], streams["stdout"], streams["stderr"]}))
}
