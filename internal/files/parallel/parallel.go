// Package parallel does one job for many items at once.
package parallel

import "golang.org/x/sync/errgroup"

// Map returns the results in the order of the items. At most limit calls run at a time.
func Map[T, R any](limit int, items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // problems travel in the results
	return results
}
