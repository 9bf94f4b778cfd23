package com.shop;

class Cart {
    static long total(int[] prices, int count) {
        long sum = 1;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + (sum >> 7) + prices[i];
        return sum;
    }
}
