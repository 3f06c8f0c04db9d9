package caddymodule

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

func (h *Handler) peersConfig(c cache.Config) (config peers.Config, err error) {
	config = peers.Config{Replicate: h.replicateSize(), OnlyNew: h.ReplicateNew, Options: h.optionsDigest(c), Roots: h.originRoots(), Log: h.log}
	if config.Secret, err = loadSecret(h.PurgeSecret); err != nil {
		return config, fmt.Errorf("purge_secret: %w", err)
	}
	if config.OldSecret, err = loadSecret(h.OldPurgeSecret); err != nil {
		return config, fmt.Errorf("purge_secret: the old one: %w", err)
	}
	if config.Peers, err = parseEach(h.Peers, peers.ParseAddress); err != nil {
		return config, fmt.Errorf("peers: %w", err)
	}
	if h.Shield != "" {
		if config.Shield, err = peers.ParseAddress(h.Shield); err != nil {
			return config, fmt.Errorf("shield: %w", err)
		}
	}
	switch all := config.EveryPeer(); {
	case config.OldSecret != nil && config.Secret == nil:
		return config, errors.New("old_purge_secret needs purge_secret")
	case len(all) > 0 && config.Secret == nil:
		return config, errors.New("peers and shield need purge_secret, which authenticates the edges to each other")
	case len(all) == 0 && config.Replicate > 0:
		return config, errors.New("replicate needs peers")
	}
	for _, peer := range config.EveryPeer() {
		if peer.Exposed() {
			h.log.Warn("the purge secret goes to this peer unencrypted; use https:// unless the network is private",
				zap.String("peer", string(peer)))
		}
	}
	return config, nil
}

func (h *Handler) replicateSize() int64 {
	if h.Replicate == nil && h.ReplicateNew {
		return peers.DefaultReplicate
	}
	return (*Size)(h.Replicate).or(0)
}

// optionsDigest leaves out s3, since nothing of its keys may reach a peer.
func (h *Handler) optionsDigest(c cache.Config) string {
	sum := sha256.Sum256(fmt.Append(nil, c.Origins.Origins, h.OriginHost, c.Query, c.ForwardHeaders, c.Lifetimes, c.MissingTTL, h.Site, c.ForceTTL))
	return hex.EncodeToString(sum[:8])
}

func loadSecret(written string) (*peers.Secret, error) {
	if written == "" {
		return nil, nil
	}
	text, err := expand(written)
	if err != nil {
		return nil, err
	}
	return peers.NewSecret(text)
}

// originRoots are the private CAs that the transport trusts, if any. Nothing else of it
// applies to peers: not its client certificate, and never tls_insecure_skip_verify.
func (h *Handler) originRoots() *x509.CertPool {
	if config := h.Transport.Transport.TLSClientConfig; config != nil {
		return config.RootCAs
	}
	return nil
}

func setPurgeSecret(h *Handler, args []string) error {
	h.PurgeSecret = args[0]
	if err := checkWrittenSecret(h.PurgeSecret); err != nil || len(args) == 1 {
		return err
	}
	h.OldPurgeSecret = args[1]
	if err := checkWrittenSecret(h.OldPurgeSecret); err != nil {
		return fmt.Errorf("the old one: %w", err)
	}
	return nil
}

// checkWrittenSecret leaves placeholders to Provision, so that `caddy adapt` needs no secret.
func checkWrittenSecret(written string) error {
	if strings.Contains(written, "{") {
		return nil
	}
	_, err := peers.NewSecret(written)
	return err
}

func addPeers(h *Handler, args []string) error {
	h.Peers = append(h.Peers, args...)
	_, err := parseEach(args, peers.ParseAddress)
	return err
}

func setShield(h *Handler, args []string) error {
	h.Shield = args[0]
	_, err := peers.ParseAddress(h.Shield)
	return err
}

func setReplicate(h *Handler, args []string) error {
	h.Replicate, h.ReplicateNew = new(ReplicateSize), len(args) > 0 && strings.EqualFold(args[0], "new")
	if h.ReplicateNew {
		args = args[1:]
	}
	if err := h.Replicate.set(strings.Join(args, " ")); err != nil {
		return fmt.Errorf("%w; it takes SIZE, new, new SIZE or off", err)
	}
	return nil
}
