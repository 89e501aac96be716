package fluid

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

var eventName = regexp.MustCompile(`^\d{8}T\d{6}Z_\d{6}-\d+-[0-9a-f]{6}-\d{6,}_data_access\.json$`)

// Rotation limits a directory of event files. A limit of 0 or less is off.
type Rotation struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// Apply deletes the event files that are too old, then the oldest until the
// rest fit, and returns how many it deleted. Files with other names are neither
// counted nor touched.
func (r Rotation) Apply(ctx context.Context, root string, now time.Time) (deleted int, err error) {
	if r.MaxAge <= 0 && r.MaxBytes <= 0 {
		return 0, nil
	}
	files, size, err := listEvents(ctx, root)
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		tooOld := r.MaxAge > 0 && now.Sub(file.ModTime()) > r.MaxAge
		tooMuch := r.MaxBytes > 0 && size > r.MaxBytes
		if !tooOld && !tooMuch || ctx.Err() != nil {
			break
		}
		// Another process may be rotating the same directory.
		if err := os.Remove(filepath.Join(root, file.Name())); err == nil {
			deleted++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return deleted, err
		}
		size -= file.Size()
	}
	return deleted, ctx.Err()
}

// listEvents returns the event files, oldest first, and their total size.
func listEvents(ctx context.Context, root string) (files []fs.FileInfo, size int64, err error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		if !entry.Type().IsRegular() || !eventName.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		files, size = append(files, info), size+info.Size()
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files, size, nil
}

// keepApplying runs beside the calls, because a full directory takes seconds to
// list. The first pass is finished even by a process that exits at once.
func (r Rotation) keepApplying(life context.Context, root string, logger *slog.Logger) {
	for ctx := context.WithoutCancel(life); ; ctx = life {
		deleted, err := r.Apply(ctx, root, time.Now())
		if deleted > 0 {
			logger.Info("rotated audit files", "root", root, "deleted", deleted)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("audit files could not be rotated", "root", root, "error", err)
		}
		select {
		case <-life.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}
