; What linkorder trains on.

(define (fibonacci n) (if (< n 2) n (+ (fibonacci (- n 1)) (fibonacci (- n 2)))))
(print (fibonacci 20))

(define (sieve numbers)
  (if numbers
    (pair (head numbers) (sieve (filter (lambda (n) (< 0 (% n (head numbers)))) (tail numbers))))
    ()))
(print (length (sieve (range 2 1500))))

(define (sort items)
  (if items
    (append (sort (filter (lambda (n) (< n (head items))) (tail items)))
            (pair (head items) (sort (filter (lambda (n) (not (< n (head items)))) (tail items)))))
    ()))
(print (= (sort (map (lambda (n) (% (* n 617) 1000)) (range 0 1000))) (range 0 1000)))
