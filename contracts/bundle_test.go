package contracts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"testing"
)

func bundle(t *testing.T, format string) *Bundled {
	t.Helper()
	path := write(t,
		"c.yaml", "# lost\nz: {$ref: part.json}\nid: shop\npolcy: '{{ env.X }}'\nvalues: [no, 2024-01-02, 0x10, 007, 1.50, ~]\nsovereignty: {dataResidency: yes}",
		"part.json", `{"b": 9007199254740993, "a": "<é>"}`,
		"overlays/prod.yaml", "z: {a: prod}")
	b, err := Bundle(path, BundleOptions{Options: Options{Env: "prod"}, Format: format, SourceDateEpoch: 1700000000})
	check(t, err)
	return b
}

func TestBundleKeepsOrderAndMeaning(t *testing.T) {
	equal(t, string(bundle(t, "").Data), `z:
  b: 9007199254740993
  a: prod
id: shop
polcy: '{{ env.X }}'
values:
  - "no"
  - "2024-01-02"
  - 0x10
  - "007"
  - 1.50
  - ~
sovereignty:
  dataResidency: true
`)
	equal(t, string(bytes.Join(bytes.Fields(bundle(t, "json").Data), nil)),
		`{"z":{"b":9007199254740993,"a":"prod"},"id":"shop","polcy":"{{env.X}}","values":["no","2024-01-02",16,"007",1.50,null],"sovereignty":{"dataResidency":true}}`)

	_, err := Bundle(write(t, "c.yaml", "id: a"), BundleOptions{Format: "zip"})
	wantError(t, err, "use yaml, json or tgz")
	_, err = Bundle(write(t, "c.yaml", "id: a"), BundleOptions{Options: Options{Env: "prod"}})
	if err == nil || errors.Is(err, ErrNoContract) || errors.Is(err, ErrUnresolvedRef) {
		t.Errorf("a missing overlay gave %v", err)
	}
}

func TestArchiveIsReproducible(t *testing.T) {
	b := bundle(t, "tgz")
	equal(t, bundle(t, "tgz"), b)

	zipped, err := gzip.NewReader(bytes.NewReader(b.Data))
	check(t, err)
	var names []string
	var files [][]byte
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		equal(t, []int64{int64(header.Uid), int64(header.Gid), header.ModTime.Unix()}, []int64{0, 0, 1700000000})
		data, err := io.ReadAll(archive)
		check(t, err)
		names, files = append(names, header.Name), append(files, data)
	}
	equal(t, names, []string{"MANIFEST.json", "contract.resolved.json", "contract.resolved.yaml"})
	equal(t, bytes.HasPrefix(files[2], []byte("id: shop\n")) && bytes.HasSuffix(files[2], []byte("a: prod\n  b: 9007199254740993\n")), true)

	jsonSum, yamlSum := sha256.Sum256(files[1]), sha256.Sum256(files[2])
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "contract.resolved.json:sha256:%x\ncontract.resolved.yaml:sha256:%x\n", jsonSum, yamlSum)))
	equal(t, b.Digest, digest)
	equal(t, string(files[0]), fmt.Sprintf(`{"contractId":"shop","digest":%q,"files":{"contract.resolved.json":"sha256:%x","contract.resolved.yaml":"sha256:%x"},`+
		`"generator":"fluid bundle","source":{"contract":"c.yaml","env":"prod","overlay":"overlays/prod.yaml"},"version":"1.0"}`, digest, jsonSum, yamlSum))
}
